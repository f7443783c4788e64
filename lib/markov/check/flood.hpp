#pragma once

#include "base/buffer.hpp"
#include "markov/check/equations.hpp"
#include "markov/explore/ghosts.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::check {

// Collective.
inline bool on_any_rank(Comm& comm, bool mine) {
  return comm.size() == 1 ? mine : allreduce(comm, int{mine}, Max{}) != 0;
}

// A list of items for each slot, made by a counting sort.
template <class T>
class Lists {
 public:
  Lists() = default;
  // for_each(add) is called twice, and must call add(slot, item) for the same items both times.
  template <class ForEach>
  Lists(Index slots, const ForEach& for_each) {
    // Counts go two places on, so that filling leaves each start in its place.
    first_.assign(slots + std::size_t{2}, 0);
    for_each([&](Index slot, const T&) { ++first_[slot + 2]; });
    for (Index slot = 0; slot < slots; ++slot) first_[slot + 2] += first_[slot + 1];
    items_.resize(first_.back());
    for_each([&](Index slot, const T& item) { items_[first_[slot + 1]++] = item; });
  }

  std::span<const T> operator[](Index slot) const {
    return {items_.data() + first_[slot], items_.data() + first_[slot + 1]};
  }

  // Fetches the lists of the slots that come soon after slots[place].
  void prefetch_after(std::span<const Index> slots, std::size_t place) const {
    constexpr std::size_t lead = 8;
    if (place + 2 * lead >= slots.size()) return;
    __builtin_prefetch(&first_[slots[place + 2 * lead]]);
    __builtin_prefetch(items_.data() + first_[slots[place + lead]]);
  }

  // Calls visit(item) for the items of each of these slots.
  template <class Visit>
  void visit_all(std::span<const Index> slots, const Visit& visit) const {
    for (std::size_t k = 0; k < slots.size(); ++k) {
      prefetch_after(slots, k);
      for (const T& item : (*this)[slots[k]]) visit(item);
    }
  }

 private:
  Scratch<Index> first_;
  Scratch<T> items_;
};

// Spreads news of single states to their ghosts, and from there on to their predecessors.
class Flood {
 public:
  Flood(Comm& comm, const Graph& graph, Effort& effort)
      : comm_(comm), graph_(graph), effort_(effort) {
    if (comm.size() == 1) return;
    readers_ = Lists<Reader>(graph.states(), [&](const auto& add) {
      for (int rank = 0; rank < comm.size(); ++rank) {
        for (Index place = 0; const Index state : graph.read_by[rank]) add(state, {rank, place++});
      }
    });
  }

  // Collective. Copies these states' items to their ghosts. Returns the ghosts that got one.
  template <class T>
  std::vector<Index> publish(std::span<const Index> states, std::span<T> by_slot) const {
    struct Note {
      Index place;
      std::array<std::byte, sizeof(T)> item;  // without T's padding
    };
    if (comm_.size() == 1) return {};
    std::vector<std::vector<Note>> outgoing(comm_.size());
    for (std::size_t k = 0; k < states.size(); ++k) {
      readers_.prefetch_after(states, k);
      const Index state = states[k];
      for (const Reader reader : readers_[state]) {
        outgoing[reader.rank].push_back(
            {reader.place, std::bit_cast<decltype(Note::item)>(by_slot[state])});
      }
    }
    std::vector<Index> ghosts;
    for (int rank = 0; const std::vector<Note>& notes : all_to_all(comm_, std::move(outgoing))) {
      for (const Note& note : notes) {
        ghosts.push_back(graph_.first_ghost[rank] + note.place);
        by_slot[ghosts.back()] = std::bit_cast<T>(note.item);
      }
      ++rank;
    }
    return ghosts;
  }

  // Collective. Calls visit(slot, arc) for the arcs of each state of the queue, and of each ghost
  // of one once its item has come. A visit may add to the queue. Returns the queue's length after
  // each round.
  template <class T, class Arc, class Visit>
  std::vector<std::size_t> run(std::vector<Index>& queue, std::span<T> by_slot,
                               const Lists<Arc>& arcs, const Visit& visit) const {
    const auto visit_at = [&](const std::vector<Index>& slots, std::size_t place) {
      arcs.prefetch_after(slots, place);
      const Index slot = slots[place];
      for (const Arc& arc : arcs[slot]) visit(slot, arc);
    };
    constexpr std::size_t rounds_between_pauses = 16;
    std::vector<std::size_t> round_ends;
    for (std::size_t next = 0, paused_at = 0;;) {
      const std::size_t first = next;
      for (; next < queue.size(); ++next) visit_at(queue, next);
      round_ends.push_back(next);
      const std::vector<Index> ghosts = publish(std::span{queue}.subspan(first), by_slot);
      const bool goes_on = on_any_rank(comm_, !ghosts.empty());
      if (!goes_on || round_ends.size() % rounds_between_pauses == 0) {
        effort_.spend(comm_, 8 * static_cast<std::int64_t>(next - std::exchange(paused_at, next)));
      }
      if (!goes_on) return round_ends;
      for (std::size_t k = 0; k < ghosts.size(); ++k) visit_at(ghosts, k);
    }
  }

 private:
  struct Reader {
    int rank;
    Index place;  // among its ghosts of this rank
  };

  Comm& comm_;
  const Graph& graph_;
  Effort& effort_;
  Lists<Reader> readers_;
};

}  // namespace dist::check
