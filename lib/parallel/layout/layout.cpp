#include "parallel/layout/layout.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "parallel/collective/collective.hpp"

namespace dist {
namespace {

// The remote states that the block reads, ascending; nothing once they are more than `most`.
// `quiet` becomes a long stretch of `read` that has none.
std::optional<std::vector<Index>> few_remote_states(std::span<const Index> read, Range own,
                                                    Index total, std::size_t most, Range& quiet) {
  constexpr std::int64_t tile = 128;
  const auto is_remote = [first = static_cast<Index>(own.begin),
                          count = static_cast<std::uint32_t>(own.size())](Index state) {
    return static_cast<std::uint32_t>(state - first) >= count;
  };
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

}  // namespace

Layout::Layout(Group& group, Index own, std::span<const Index> read, ExchangeKind kind,
               Numbering numbering)
    : group_(group),
      kind_(kind),
      blocks_(group.comm(), own),
      own_(blocks_.of(group.comm().rank())),
      slots_{blocks_.first(group.comm().rank()), blocks_.first(group.comm().size())} {
  Comm& comm = group.comm();
  if (comm.size() == 1) return;
  const Index total = slots_.count;
  const bool are_last = numbering == Numbering::ghosts_last;
  // Beyond a quarter of the remote states, whole blocks are cheaper to send than to pick from.
  auto remote =
      kind != ExchangeKind::halo
          ? std::nullopt
          : few_remote_states(read, own_, total, are_last ? total : (total - own) / 4, quiet_);
  if (allreduce(comm, static_cast<int>(!remote), Min{}) == 1) {
    link_to_all();
    return;
  }
  if (!remote) {
    remote.emplace();
    for (Index state = 0; state < total; ++state) {
      if (!own_.contains(state)) remote->push_back(state);
    }
  }

  // Renumbering costs a pass over the transitions, and pays when it saves most of the vector.
  is_compact_ = are_last || total > 4 * (own + std::ssize(*remote));
  if (is_compact_) {
    ghosts_ = *remote;
    const auto below = std::ranges::lower_bound(ghosts_, own_.begin) - ghosts_.begin();
    slots_ = {are_last ? 0 : static_cast<Index>(below), own + static_cast<Index>(ghosts_.size())};
  }
  std::vector<std::vector<Index>> wanted(comm.size()), slots(comm.size());
  for (const Index state : *remote) {
    const int owner = blocks_.owner(state);
    wanted[owner].push_back(state - blocks_.first(owner));
    slots[owner].push_back(slot_of(state));
  }
  for (int rank = 0; rank < comm.size(); ++rank) add_link(receives_, rank, std::move(slots[rank]));
  link_to_readers(all_to_all(comm, std::move(wanted)));
}

Layout::Layout(Group& group, Index own, std::span<const Index> ghosts_of_rank,
               std::vector<std::vector<Index>> read_by)
    : group_(group),
      blocks_(group.comm(), own),
      own_(blocks_.of(group.comm().rank())),
      slots_{0, own},
      is_compact_(group.comm().size() > 1) {
  for (int rank = 0; const Index count : ghosts_of_rank) {
    if (count > 0) receives_.push_back({rank, slots_.count, count});
    slots_.count += count;
    ++rank;
  }
  link_to_readers(std::move(read_by));
}

Layout Layout::restricted(std::span<const Index> own, std::span<Index> place) {
  Comm& comm = group_.comm();
  const Blocks blocks(comm, std::ssize(own));
  const Index first = blocks.first(comm.rank());
  std::ranges::fill(place, -1);
  for (Index number = first; const Index state : own) place[slots_.first_own + state] = number++;
  share(place);

  std::vector<std::vector<Index>> read_by(comm.size());
  for (const Link& link : sends_) {
    for (Index k = 0; k < link.count; ++k) {
      if (place[link.slot(k)] >= 0) read_by[link.rank].push_back(place[link.slot(k)] - first);
    }
  }
  for (const Index state : own) place[slots_.first_own + state] -= first;
  std::vector<Index> ghosts, counts(comm.size());
  for (const Link& link : receives_) {
    for (Index k = 0; k < link.count; ++k) {
      Index& entry = place[link.slot(k)];
      if (entry < 0) continue;
      ghosts.push_back(entry);
      entry = static_cast<Index>(own.size() + ghosts.size() - 1);
      ++counts[link.rank];
    }
  }
  Layout subset(group_, static_cast<Index>(own.size()), counts, std::move(read_by));
  subset.ghosts_ = std::move(ghosts);
  return subset;
}

void Layout::add_link(std::vector<Link>& links, int rank, std::vector<Index> slots) {
  if (slots.empty()) return;
  links.push_back({rank, slots.front(), static_cast<Index>(slots.size())});
  if (std::ranges::adjacent_find(slots, [](Index a, Index b) { return b != a + 1; }) != slots.end())
    links.back().scattered = std::move(slots);
}

void Layout::link_to_all() {
  const Comm& comm = group_.comm();
  const auto own = static_cast<Index>(own_.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (rank == comm.rank()) continue;
    const auto theirs = static_cast<Index>(blocks_.of(rank).size());
    if (own > 0) sends_.push_back({rank, slots_.first_own, own});
    if (theirs > 0) receives_.push_back({rank, blocks_.first(rank), theirs});
  }
  boundary_.resize(own);
  std::iota(boundary_.begin(), boundary_.end(), 0);
}

void Layout::link_to_readers(std::vector<std::vector<Index>> read_by) {
  if (group_.comm().size() == 1) return;
  std::vector<bool> is_read(own_.size());
  for (int rank = 0; std::vector<Index> & states : read_by) {
    for (Index& state : states) {
      is_read[state] = true;
      state += slots_.first_own;
    }
    add_link(sends_, rank++, std::move(states));
  }
  for (Index state = 0; state < own_.size(); ++state) {
    if (is_read[state]) boundary_.push_back(state);
  }
}

Index Layout::slot_of(Index state) const {
  if (!is_compact_) return state;
  if (own_.contains(state)) return static_cast<Index>(state - own_.begin + slots_.first_own);
  const auto place = std::ranges::lower_bound(ghosts_, state) - ghosts_.begin();
  return static_cast<Index>(place < slots_.first_own ? place : place + own_.size());
}

void Layout::to_slots(std::span<Index> states) const {
  if (!is_compact_) return;
  for (Index& state : states) state = slot_of(state);
}

const Lists<Layout::Place>& Layout::readers() {
  if (readers_) return *readers_;
  is_read_.resize(own_.size());
  for (const Index state : boundary_) is_read_[state] = true;
  return readers_.emplace(static_cast<Index>(own_.size()), [&](const auto& add) {
    for (const Link& link : sends_) {
      for (Index place = 0; place < link.count; ++place)
        add(link.slot(place) - slots_.first_own, {link.rank, place});
    }
  });
}

Layout::Place Layout::place_of(Index ghost) const {
  const auto link = std::ranges::upper_bound(receives_, ghost, {}, &Link::first) - 1;
  const std::vector<Index>& slots = link->scattered;
  const auto place =
      slots.empty() ? ghost - link->first : std::ranges::lower_bound(slots, ghost) - slots.begin();
  return {link->rank, static_cast<Index>(place)};
}

}  // namespace dist
