// The allreduces that send the whole array in every message: few rounds, for short arrays.

#include "parallel/collective/broadcast.hpp"
#include "parallel/collective/detail/allreduces.hpp"
#include "parallel/collective/detail/workspace.hpp"
#include "parallel/collective/reduce.hpp"

namespace dist::detail {
namespace {

// The fold of a run of neighbouring ranks, which grows on either side.
class Partial {
 public:
  explicit Partial(const Folding& call)
      : call_(call), value_(call.in), theirs_(Workspace::of(call.comm).incoming(call.in.size())) {}

  void take_from(int other) {
    call_.comm.recv(theirs_, other, Tag::collective);
    fold_in(other);
  }
  void trade_with(int other) {
    call_.comm.send_recv(value_, other, theirs_, other, Tag::collective);
    fold_in(other);
  }
  // Leaves the rest to `other`, which sends the result back.
  void hand_to(int other) {
    call_.comm.send(value_, other, Tag::collective);
    call_.comm.recv(call_.out, other, Tag::collective);
  }
  void return_to(int other) { call_.comm.send(call_.out, other, Tag::collective); }

 private:
  void fold_in(int other) {
    if (other < call_.comm.rank()) {
      call_.reduction.fold(theirs_, value_, call_.out);
    } else {
      call_.reduction.fold(value_, theirs_, call_.out);
    }
    value_ = call_.out;
  }

  const Folding& call_;
  ConstBytes value_;
  Bytes theirs_;
};

// At a level of the elimination there are ranks / width groups of `width` working members. All
// but the first are runs of ranks; the first is what the first two were at the level before.
int rank_of_member(int ranks, int width, int group, int member) {
  if (group > 0) return ranks - (ranks / width - group) * width + member;
  if (member == 0) return 0;
  const int joined_at = static_cast<int>(std::bit_floor(static_cast<unsigned>(member)));
  return rank_of_member(ranks, joined_at, 1, member - joined_at);
}

}  // namespace

void allreduce_reduce_broadcast(const Folding& call) {
  reduce_bytes(call.comm, call.in, call.out, call.reduction, 0);
  broadcast_bytes(call.comm, call.out, 0, Broadcast::binomial);
}

void allreduce_at_root(const Folding& call) {
  Partial partial(call);
  if (call.comm.rank() != 0) return partial.hand_to(0);
  for (int other = 1; other < call.comm.size(); ++other) partial.take_from(other);
  for (int other = 1; other < call.comm.size(); ++other) partial.return_to(other);
}

void allreduce_hypercube(const Folding& call) {
  const Cube cube(call.comm);
  const int rank = call.comm.rank();
  Partial partial(call);
  if (cube.sits_out()) return partial.hand_to(rank - 1);
  if (cube.stands_in()) partial.take_from(rank + 1);
  for (int bit = 1; bit < cube.corners(); bit *= 2) {
    partial.trade_with(cube.rank_at(cube.corner() ^ bit));
  }
  if (cube.stands_in()) partial.return_to(rank + 1);
}

// Rabenseifner and Träff (2004). Groups merge in pairs; when their number is odd, group 2 first
// hands its data to group 1 and drops out. Only the first group ever runs a round late, and it is
// not needed for that handover, so the delays do not add up.
void allreduce_elimination(const Folding& call) {
  const int ranks = call.comm.size();
  Partial partial(call);
  std::optional<int> dropped;
  int group = call.comm.rank();
  int member = 0;
  for (int width = 1; ranks / width > 1; width *= 2) {
    const auto peer_in = [&](int other) { return rank_of_member(ranks, width, other, member); };
    const bool odd = ranks / width % 2 == 1;
    if (odd && group == 2) return partial.hand_to(peer_in(1));
    if (odd && group == 1) partial.take_from(dropped.emplace(peer_in(2)));

    const int gap = odd && group > 2 ? 1 : 0;
    const int place = group - gap;
    partial.trade_with(peer_in((place ^ 1) + gap));
    member += place % 2 * width;
    group = place / 2;
  }
  if (dropped) partial.return_to(*dropped);
}

}  // namespace dist::detail
