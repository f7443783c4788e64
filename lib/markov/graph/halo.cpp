#include "markov/graph/halo.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "parallel/collective/collective.hpp"

namespace dist::graph {
namespace {

// The remote states that the block reads, ascending; nothing once they are a quarter of all
// remote states, when whole blocks are cheaper to send than to pick from. `quiet` becomes a long
// stretch of `read` that has none.
std::optional<std::vector<Index>> few_remote_states(std::span<const Index> read, Range own,
                                                    Index total, Range& quiet) {
  constexpr std::int64_t tile = 128;
  const auto is_remote = [first = static_cast<Index>(own.begin),
                          count = static_cast<std::uint32_t>(own.size())](Index state) {
    return static_cast<std::uint32_t>(state - first) >= count;
  };
  const std::size_t most = (total - own.size()) / 4;
  std::vector<std::uint8_t> seen(total);
  std::vector<Index> remote;
  // A sample of the tiles mostly settles it if there are many.
  for (const std::int64_t stride : {29 * tile, tile}) {
    for (std::int64_t first = 0, quiet_from = 0; first < std::ssize(read); first += stride) {
      const auto states = read.subspan(first, std::min(tile, std::ssize(read) - first));
      const std::int64_t last = first + std::ssize(states);
      int remote_count = 0;  // counted without a branch, so that the loop is vectorised
      for (const Index state : states) remote_count += static_cast<int>(is_remote(state));
      if (remote_count > 0) quiet_from = last;
      if (stride == tile && last - quiet_from > quiet.size()) quiet = {quiet_from, last};
      if (remote_count == 0) continue;
      for (const Index state : states) {
        if (is_remote(state) && std::exchange(seen[state], 1) == 0) remote.push_back(state);
      }
      if (remote.size() > most) return std::nullopt;
    }
  }
  std::ranges::sort(remote);
  return remote;
}

Halo::Link link_of(int rank, std::vector<Index> slots) {
  Halo::Link link{rank, slots.front(), static_cast<Index>(slots.size())};
  if (slots.back() - slots.front() >= link.count) link.scattered = std::move(slots);
  return link;
}

}  // namespace

Halo::Halo(Comm& comm, Index own, std::span<const Index> read, bool everything)
    : block_sizes_(allgather(comm, std::int64_t{own})), first_state_(comm.size() + 1, 0) {
  std::partial_sum(block_sizes_.begin(), block_sizes_.end(), first_state_.begin() + 1);
  const Index total = first_state_.back();
  own_ = block(comm.rank());
  slots_ = {first_state_[comm.rank()], total};
  if (comm.size() == 1) return;

  const auto remote = everything ? std::nullopt : few_remote_states(read, own_, total, quiet_);
  if (allreduce(comm, static_cast<int>(!remote), Min{}) == 1) {
    link_to_all(comm);
    return;
  }
  std::vector<Index> wanted;
  if (remote) {
    wanted = *remote;
  } else {
    for (Index state = 0; state < total; ++state) {
      if (!own_.contains(state)) wanted.push_back(state);
    }
  }
  // Renumbering costs a pass over the transitions, and pays when it saves most of the vector.
  if (total > 4 * (own + std::ssize(wanted))) compact(wanted);
  link_to_owners(comm, wanted);
}

int Halo::owner(Index state) const {
  return static_cast<int>(std::ranges::upper_bound(first_state_, state) - first_state_.begin()) - 1;
}

Index Halo::slot_of(Index state) const {
  if (state_at_.empty()) return state;
  return static_cast<Index>(std::ranges::lower_bound(state_at_, state) - state_at_.begin());
}

void Halo::compact(const std::vector<Index>& remote) {
  const auto above = std::ranges::lower_bound(remote, own_.begin);
  state_at_.assign(remote.begin(), above);
  for (auto state = static_cast<Index>(own_.begin); state < own_.end; ++state) {
    state_at_.push_back(state);
  }
  state_at_.insert(state_at_.end(), above, remote.end());
  slots_ = {static_cast<Index>(above - remote.begin()), static_cast<Index>(state_at_.size())};
}

void Halo::to_slots(std::span<Index> states) const {
  if (!is_compact()) return;
  const auto offset = static_cast<Index>(own_.begin - slots_.first_own);
  for (Index& state : states) state = own_.contains(state) ? state - offset : slot_of(state);
}

void Halo::link_to_all(const Comm& comm) {
  const auto own = static_cast<Index>(block(comm.rank()).size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (rank == comm.rank()) continue;
    const auto theirs = static_cast<Index>(block(rank).size());
    if (own > 0) sends_.push_back({rank, slots_.first_own, own});
    if (theirs > 0) receives_.push_back({rank, first_state_[rank], theirs});
  }
  boundary_.resize(own);
  std::iota(boundary_.begin(), boundary_.end(), 0);
}

void Halo::link_to_owners(Comm& comm, const std::vector<Index>& remote) {
  std::vector<std::vector<Index>> wanted(comm.size());
  for (const Index state : remote) wanted[owner(state)].push_back(state);
  std::vector<std::vector<Index>> asked = all_to_all(comm, wanted);

  std::vector<bool> offered(block(comm.rank()).size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    for (Index& state : wanted[rank]) state = slot_of(state);
    for (Index& state : asked[rank]) {
      state -= first_state_[comm.rank()];
      offered[state] = true;
      state += slots_.first_own;
    }
    if (!wanted[rank].empty()) receives_.push_back(link_of(rank, std::move(wanted[rank])));
    if (!asked[rank].empty()) sends_.push_back(link_of(rank, std::move(asked[rank])));
  }
  for (Index state = 0; state < std::ssize(offered); ++state) {
    if (offered[state]) boundary_.push_back(state);
  }
}

}  // namespace dist::graph
