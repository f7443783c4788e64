#pragma once

#include <bit>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/lists.hpp"
#include "parallel/collective/all_to_all.hpp"
#include "parallel/layout/blocks.hpp"
#include "parallel/layout/exchange_kind.hpp"
#include "parallel/layout/rounds.hpp"

namespace dist {

// The positions in a rank's vector of values. Its own states lie side by side. The other slots are
// ghosts: copies of other ranks' values.
struct Slots {
  Index first_own = 0;
  Index count = 0;
};

enum class Numbering {
  ascending,    // as the states are; where that saves little, a slot is its state's own number
  ghosts_last,  // own states first, so that each is its own slot
};

// A rank's states and ghosts, and the ways in which values move between them. It is what PETSc
// calls a layout and a scatter. Every method that communicates is collective.
class Layout {
 public:
  // This rank owns the next `own` states, and reads those in `read`. Any kind but `halo` keeps a
  // copy of every value on each rank.
  Layout(Group& group, Index own, std::span<const Index> read,
         ExchangeKind kind = ExchangeKind::halo, Numbering numbering = Numbering::ascending);
  // For ghosts whose numbers nobody knows, so state_at() does not apply. They come last, rank by
  // rank. read_by[rank] has our states in the order of that rank's ghosts.
  Layout(Group& group, Index own, std::span<const Index> ghosts_of_rank,
         std::vector<std::vector<Index>> read_by);

  // Of a subset of the states, numbered in the order of `own`. It takes no search: its ghosts are
  // those of ours that are in it. Sets place[slot] to the new slot, and to -1 for the others.
  Layout restricted(std::span<const Index> own, std::span<Index> place);

  Group& group() const { return group_; }
  ExchangeKind kind() const { return kind_; }
  const Blocks& blocks() const { return blocks_; }
  Range own() const { return own_; }
  Slots slots() const { return slots_; }

  // Whether slots differ from the states' numbers. If so, to_slots() renumbers what was read.
  bool is_compact() const { return is_compact_; }
  void to_slots(std::span<Index> states) const;
  Index state_at(Index slot) const {
    if (!is_compact_) return slot;
    if (slot < slots_.first_own) return ghosts_[slot];
    const std::int64_t state = own_.begin + slot - slots_.first_own;
    return state < own_.end ? static_cast<Index>(state) : ghosts_[slot - own_.size()];
  }

  // The own states that some other rank reads.
  const std::vector<Index>& boundary() const { return boundary_; }
  // A stretch of what was read that has no ghost. It is empty on one rank.
  Range quiet() const { return quiet_; }

  // Fills all ghosts. `meanwhile` must not communicate, write to `by_slot`, or read its ghosts.
  template <class Values>
  void share(Values& by_slot, const std::function<void()>& meanwhile = [] {}) {
    if (group_.comm().size() == 1) return meanwhile();
    share_slots(std::span{by_slot.data(), by_slot.size()}, meanwhile);
  }
  // Fills only the ghosts of these own states. Returns the slots that got an item. With `rounds`,
  // this ends a round; without, only neighbours meet.
  template <class T>
  std::vector<Index> publish(std::span<const Index> states, std::span<T> by_slot,
                             Rounds* rounds = nullptr);
  // The other way: calls take(slot, item) on their owners with the items of these ghosts.
  template <class T, class Take>
  void send_back(std::span<const Index> ghosts, std::span<T> by_slot, const Take& take,
                 Rounds* rounds = nullptr);

 private:
  // The slots that go to or come from one rank.
  struct Link {
    int rank = 0;
    Index first = 0;
    Index count = 0;
    std::vector<Index> scattered;  // empty when they are first, first + 1, ...

    Index slot(Index place) const { return scattered.empty() ? first + place : scattered[place]; }
  };
  struct Place {
    Index rank, place;
  };
  template <class T>
  struct Note {
    Index place;
    std::array<std::byte, sizeof(T)> item;  // without T's padding
  };
  template <class T>
  using Parcels = std::vector<std::vector<Note<T>>>;  // for each rank

  static void add_link(std::vector<Link>& links, int rank, std::vector<Index> slots);
  void link_to_all();
  void link_to_readers(std::vector<std::vector<Index>> read_by);
  Index slot_of(Index state) const;
  const Lists<Place>& readers();
  Place place_of(Index ghost) const;

  template <class T>
  void share_slots(std::span<T> values, const std::function<void()>& meanwhile);
  template <class T>
  void trade_with_neighbours(std::span<T> values, const std::function<void()>& meanwhile);
  template <class T>
  void gather_and_broadcast(std::span<T> values);
  template <class T, class Take>
  void trade_notes(Parcels<T> parcels, const std::vector<Link>& to, const std::vector<Link>& from,
                   const Take& take, Rounds* rounds);

  Group& group_;
  ExchangeKind kind_ = ExchangeKind::halo;
  Blocks blocks_;
  Range own_, quiet_;
  Slots slots_;
  bool is_compact_ = false;
  std::vector<Index> ghosts_;  // their states, if the slots are compact
  std::vector<Link> sends_, receives_;
  std::vector<Index> boundary_;
  std::optional<Lists<Place>> readers_;  // of each own state, once they are needed
  std::vector<bool> is_read_;            // the same in brief, which stays in the cache
  Scratch<std::byte> packed_;
};

template <class T>
std::vector<Index> Layout::publish(std::span<const Index> states, std::span<T> by_slot,
                                   Rounds* rounds) {
  if (group_.comm().size() == 1) {
    if (rounds != nullptr) rounds->end_alone();
    return {};
  }
  const Lists<Place>& places = readers();
  Parcels<T> parcels(group_.comm().size());
  for (const Index state : states) {
    if (!is_read_[state]) continue;
    const auto item = std::bit_cast<decltype(Note<T>::item)>(by_slot[slots_.first_own + state]);
    for (const auto [rank, place] : places[state]) parcels[rank].push_back({place, item});
  }
  std::vector<Index> filled;
  const auto fill = [&](Index slot, const T& item) {
    by_slot[slot] = item;
    filled.push_back(slot);
  };
  trade_notes<T>(std::move(parcels), sends_, receives_, fill, rounds);
  return filled;
}

template <class T, class Take>
void Layout::send_back(std::span<const Index> ghosts, std::span<T> by_slot, const Take& take,
                       Rounds* rounds) {
  Parcels<T> parcels(group_.comm().size());
  for (const Index ghost : ghosts) {
    const auto [rank, place] = place_of(ghost);
    parcels[rank].push_back({place, std::bit_cast<decltype(Note<T>::item)>(by_slot[ghost])});
  }
  trade_notes<T>(std::move(parcels), receives_, sends_, take, rounds);
}

template <class T, class Take>
void Layout::trade_notes(Parcels<T> parcels, const std::vector<Link>& to,
                         const std::vector<Link>& from, const Take& take, Rounds* rounds) {
  const auto unpack = [&](const Link& link, std::span<const Note<T>> notes) {
    for (const Note<T>& note : notes) take(link.slot(note.place), std::bit_cast<T>(note.item));
  };
  if (rounds != nullptr) {
    parcels = rounds->trade(std::move(parcels));
    for (const Link& link : from) unpack(link, parcels[link.rank]);
    return;
  }
  Comm& comm = group_.comm();
  const Stopwatch watch;
  std::vector<std::size_t> counts(to.size());
  std::vector<Request> sends;
  for (std::size_t link = 0; link < to.size(); ++link) {
    const int rank = to[link].rank;
    counts[link] = parcels[rank].size();
    sends.push_back(comm.start_send(std::span{&counts[link], 1}, rank));
    if (counts[link] > 0) sends.push_back(comm.start_send(parcels[rank], rank));
  }
  Scratch<Note<T>> notes;
  for (const Link& link : from) {
    notes.resize(comm.recv_value<std::size_t>(link.rank));
    if (!notes.empty()) comm.recv(notes, link.rank);
    unpack(link, notes);
  }
  wait_all(sends);
  group_.traffic().seconds += watch.seconds();
}

}  // namespace dist
