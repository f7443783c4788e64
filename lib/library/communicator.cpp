#include <dist/mpi.hpp>
#include <numeric>
#include <utility>

#include "library/calls.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/comm/mpi/transport.hpp"
#include "parallel/comm/threads.hpp"

namespace dist {
namespace {

using library::Call;
using library::Ranks;

template <class Step>
void communicate(const Communicator& communicator, const Step& step) {
  Call().run([&] { step(Ranks(communicator).comm()); });
}

void keep_warnings(Internals::State<Communicator>& state) {
  state.comm->on_warning([&state](std::string_view warning) {
    const std::scoped_lock lock(state.mutex);
    state.warnings.emplace_back(warning);
  });
}

}  // namespace

std::vector<std::string> Communicator::take_warnings() const {
  if (!state_) return {};
  const std::scoped_lock lock(state_->mutex);
  return std::exchange(state_->warnings, {});
}

int Communicator::rank() const { return state_ ? Ranks(*this).comm().rank() : 0; }
int Communicator::size() const { return state_ ? Ranks(*this).comm().size() : 1; }

void Communicator::barrier() const { communicate(*this, dist::barrier); }

void Communicator::fold(Fold kind, std::span<std::byte> data, const Operator& op,
                        std::span<const std::byte> initial) const {
  const Sum sum;
  const Reduction reduction = !op.adds_reals ? Reduction{op.apply, op.op, op.item_size, false}
                              : op.item_size == sizeof(float) ? reduction_of<float>(sum)
                                                              : reduction_of<double>(sum);
  communicate(*this, [&](Comm& comm) {
    if (kind == Fold::all) return allreduce_bytes(comm, data, data, reduction);
    scan_bytes(comm, data, data, reduction,
               kind == Fold::inclusive ? Prefix::inclusive : Prefix::exclusive, initial);
  });
}

void Communicator::broadcast_bytes(std::span<std::byte> data, int root) const {
  if (root < 0 || root >= size()) throw BadInput("the root of a broadcast is none of the ranks");
  communicate(*this, [&](Comm& comm) { dist::broadcast_bytes(comm, data, root); });
}

void Communicator::allgather_bytes(
    std::span<const std::byte> mine,
    const std::function<std::span<std::byte>(std::size_t)>& allocate) const {
  communicate(*this, [&](Comm& comm) {
    const std::vector<std::int64_t> counts = dist::allgather(comm, std::int64_t{std::ssize(mine)});
    dist::allgather(comm, mine, allocate(std::reduce(counts.begin(), counts.end())), counts);
  });
}

void on_threads(int ranks, const std::function<void(const Communicator&)>& body) {
  library::check_threads(ranks, {});
  Call().run([&] {
    run_ranks(ranks, [&](Comm& comm) {
      library::silence(comm);
      const auto state = std::make_shared<Internals::State<Communicator>>();
      // Models may keep the state for longer than `comm` lives.
      const std::shared_ptr<void> ending(nullptr, [&](void*) { state->comm = nullptr; });
      state->comm = &comm;
      body(Internals::make<Communicator>(state));
    });
  });
}

Communicator communicator_of(MPI_Comm comm) {
  return Call().run([&] {
    const auto state = std::make_shared<Internals::State<Communicator>>();
    int is_running = 0;
    MPI_Initialized(&is_running);
    if (is_running == 0 || comm == MPI_COMM_NULL) {
      throw BadInput("MPI is not running, or the communicator is null");
    }
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    state->may_use_threads = level == MPI_THREAD_MULTIPLE;
    const Threading threading = state->may_use_threads ? Threading::multiple : Threading::single;
    state->comm = &state->owned.emplace(mpi::group_of(comm, threading));
    keep_warnings(*state);
    return Internals::make<Communicator>(state);
  });
}

}  // namespace dist
