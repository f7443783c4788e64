#include "parallel/comm/library.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include "parallel/comm/mpi/transport.hpp"

namespace dist {
namespace {

using mpi::check;

void compose(void* first, void* then, int* count, MPI_Datatype* /*type*/) {
  auto* left = static_cast<Affine*>(first);
  auto* right = static_cast<Affine*>(then);
  std::transform(left, left + *count, right, right, Compose{});
}

// One of Open MPI's settings, through the tool interface.
class Setting {
 public:
  explicit Setting(const char* name) : name_(name) {
    int index = 0;
    require(MPI_T_cvar_get_index(name, &index));
    require(MPI_T_cvar_handle_alloc(index, nullptr, &handle_, &count_));
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { MPI_T_cvar_handle_free(&handle_); }

  void write(int value) { require(MPI_T_cvar_write(handle_, &value)); }
  // Whether a flag is on, or a text is not empty.
  bool is_set() const {
    std::vector<int> value(count_);
    require(MPI_T_cvar_read(handle_, value.data()));
    return value.front() != 0;
  }

 private:
  void require(int code) const {
    if (code == MPI_SUCCESS) return;
    throw RunError("MPI", std::string("cannot reach the setting ") + name_,
                   "let Open MPI load its `tuned` component: see OMPI_MCA_coll");
  }

  const char* name_;
  MPI_T_cvar_handle handle_{};
  int count_ = 0;
};

// Holds for the communicators that are made from now on.
void choose(TunedAllreduce tuned) {
  Setting("coll_tuned_allreduce_algorithm").write(tuned.number);
  Setting("coll_tuned_allreduce_algorithm_segmentsize").write(tuned.segment_bytes);
}

}  // namespace

void require_tunable_allreduce() {
  // Left open for the life of the process, because opening it loads every component.
  int provided = 0;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
  if (Setting("coll_tuned_use_dynamic_rules").is_set() &&
      !Setting("coll_tuned_dynamic_rules_filename").is_set()) {
    return;
  }
  throw InputError("", "Open MPI's algorithms cannot be timed while its settings fix the choice",
                   "unset OMPI_MCA_coll_tuned_use_dynamic_rules and "
                   "OMPI_MCA_coll_tuned_dynamic_rules_filename");
}

struct LibraryCollectives::Handles {
  Handles() = default;
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles() {
    if (!owned) return;
    MPI_Op_free(&op);
    MPI_Type_free(&type);
  }

  // Calls `fold` on pieces that an int can count.
  template <class Fold>
  void in_pieces(ConstBytes in, Bytes out, const Fold& fold) const {
    const std::size_t most = std::size_t{INT_MAX} / item_size * item_size;
    std::size_t at = 0;
    do {
      const auto count = static_cast<int>(std::min(most, in.size() - at) / item_size);
      check(fold(in.data() + at, out.data() + at, count, type, op, comm.get()));
      at += most;
    } while (at < in.size());
  }

  mpi::Communicator comm;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op op = MPI_OP_NULL;
  int item_size = 0;
  bool owned = false;
};

LibraryCollectives::LibraryCollectives(Comm& comm, ItemType type, Operator op, TunedAllreduce tuned)
    : handles_(std::make_unique<Handles>()) {
  Handles& made = *handles_;
  if (tuned.number != 0) choose(tuned);
  MPI_Info hints = MPI_INFO_NULL;
  check(MPI_Info_create(&hints));
  // Across nodes, Open MPI 5 would take its `han` component, which ignores the choice.
  if (tuned.number != 0) check(MPI_Info_set(hints, "ompi_comm_coll_preference", "tuned,^han"));
  check(MPI_Comm_dup_with_info(dynamic_cast<mpi::MpiTransport&>(comm.transport()).handle(), hints,
                               made.comm.out()));
  MPI_Info_free(&hints);
  if (tuned.number != 0) choose({});

  if (op == Operator::affine) {
    check(MPI_Type_contiguous(2, MPI_UINT64_T, &made.type));
    check(MPI_Type_commit(&made.type));
    check(MPI_Op_create(compose, /*commute=*/0, &made.op));
    made.owned = true;
  } else {
    const std::array<MPI_Datatype, 4> types{MPI_FLOAT, MPI_DOUBLE, MPI_INT32_T, MPI_INT64_T};
    const std::array<MPI_Op, 4> ops{MPI_SUM, MPI_MIN, MPI_MAX, MPI_PROD};
    made.type = types.at(static_cast<std::size_t>(type));
    made.op = ops.at(static_cast<std::size_t>(op));
  }
  check(MPI_Type_size(made.type, &made.item_size));
}

LibraryCollectives::~LibraryCollectives() = default;

void LibraryCollectives::allreduce(ConstBytes in, Bytes out) const {
  handles_->in_pieces(in, out, MPI_Allreduce);
}

void LibraryCollectives::reduce(ConstBytes in, Bytes out) const {
  handles_->in_pieces(in, out,
                      [](const void* from, void* to, int count, auto type, auto op, MPI_Comm comm) {
                        return MPI_Reduce(from, to, count, type, op, 0, comm);
                      });
}

void LibraryCollectives::scan(ConstBytes in, Bytes out) const {
  handles_->in_pieces(in, out, MPI_Scan);
}

void LibraryCollectives::exscan(ConstBytes in, Bytes out) const {
  handles_->in_pieces(in, out, MPI_Exscan);
}

void LibraryCollectives::broadcast(Bytes data) const {
  const mpi::ByteRun run(data.size());
  check(MPI_Bcast(data.data(), run.count(), run.type(), 0, handles_->comm.get()));
}

void LibraryCollectives::allgather(ConstBytes mine, Bytes all) const {
  const mpi::ByteRun run(mine.size());
  check(MPI_Allgather(mine.data(), run.count(), run.type(), all.data(), run.count(), run.type(),
                      handles_->comm.get()));
}

}  // namespace dist
