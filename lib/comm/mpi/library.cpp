#include "comm/library.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "comm/mpi/transport.hpp"

namespace dist {
namespace {

using mpi::check;

void compose(void* first, void* then, int* count, MPI_Datatype* /*type*/) {
  auto* left = static_cast<Affine*>(first);
  auto* right = static_cast<Affine*>(then);
  std::transform(left, left + *count, right, right, Compose{});
}

void write_control_variable(const char* name, int value) {
  int index = 0;
  int count = 0;
  MPI_T_cvar_handle handle{};
  bool written = MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS &&
                 MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count) == MPI_SUCCESS;
  if (written) {
    written = MPI_T_cvar_write(handle, &value) == MPI_SUCCESS;
    MPI_T_cvar_handle_free(&handle);
  }
  if (written) return;
  throw RunError("MPI", std::string("cannot set ") + name,
                 "let Open MPI load its `tuned` component: see OMPI_MCA_coll");
}

// Holds for the communicators that are made from now on.
void choose(TunedAllreduce tuned) {
  write_control_variable("coll_tuned_allreduce_algorithm", tuned.number);
  write_control_variable("coll_tuned_allreduce_algorithm_segmentsize", tuned.segment_bytes);
}

}  // namespace

bool library_is_open_mpi() { return mpi_library_version().starts_with("Open MPI"); }

void allow_tuned_allreduce() {
  setenv("OMPI_MCA_coll_tuned_use_dynamic_rules", "1", 1);
  // Earlier rules would override every choice.
  unsetenv("OMPI_MCA_coll_tuned_dynamic_rules_filename");
  // Left open for the life of the process, because opening it loads every component.
  int provided = 0;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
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
  check(MPI_Comm_dup(dynamic_cast<mpi::MpiTransport&>(comm.transport()).handle(), made.comm.out()));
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
