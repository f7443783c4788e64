#pragma once

#include <functional>
#include <vector>

#include "base/lists.hpp"
#include "markov/model/block.hpp"

namespace dist::markov {

// A transition, seen from where it leads.
struct Arc {
  Index state, row;
};

struct Transition {
  Arc from;
  Index next_slot;
};

// One transition for each pair of a state and another that it can step to.
Scratch<Transition> distinct_transitions(const Block& block);

// The states that are drawn to some rows: a row is hit if it is a seed or may lead to a found
// state, and a state is found once some, or all, of its rows are hit.
struct Attractor {
  enum class Rows { some, all };

  std::vector<std::uint8_t> is_found;  // for each slot
  std::vector<std::uint8_t> is_hit;    // for each row; complete only for states that are not found
  std::vector<Index> last_row;         // for each found state: the row that made it so
  std::vector<Index> order;            // of the found states
  std::vector<std::size_t> round_ends;
};

// A rank's states in the order found, in rounds that are the same in number on every rank. A state
// is found from an earlier one of its rank, or from another rank's earlier round.
struct Levels {
  explicit Levels(const Block& block)
      : first_own(block.slots.first_own), is_found(block.slots.count, 0) {
    states.reserve(block.states());
  }
  bool has(Index state) const { return is_found[first_own + state] != 0; }
  void add(Index state) {
    if (std::exchange(is_found[first_own + state], 1) == 0) states.push_back(state);
  }
  void end_round() { round_ends.push_back(std::ssize(states)); }

  Index first_own;
  Scratch<std::uint8_t> is_found;  // for each slot
  Scratch<Index> states;
  std::vector<std::int64_t> round_ends;
  double depth_sum = 0;
};

// Worklist searches across ranks, against the direction of some of a block's transitions. In each
// round, a rank follows its own transitions, and then publishes what it found to its ghosts. Every
// search is collective, and may throw AgreedStop.
class BackwardSearch {
 public:
  // Along the rows that keep(state, row) accepts, without self-loops.
  template <class Keep>
  BackwardSearch(const Block& block, const Keep& keep)
      : block_(block), arcs_into_(block.slots.count, [&](const auto& add) {
          const Block view = block;  // a private copy stays in registers across the stores
          for (const Index state : view.all_states()) {
            for (const Index row : view.rows_of(state)) {
              if (!keep(state, row)) continue;
              for (const Index next : view.successors_of_row(row)) {
                if (next != view.slot_of(state)) add(next, {state, row});
              }
            }
          }
        }) {}
  explicit BackwardSearch(const Block& block)
      : BackwardSearch(block, [](Index, Index) { return true; }) {}
  BackwardSearch(const Block& block, const Scratch<Transition>& transitions);

  const Lists<Arc>& arcs_into() const { return arcs_into_; }

  // Calls visit(slot, arc) for the arcs into each state of the queue, and into each ghost of one
  // once its item has come. A visit may add to the queue. Returns its length after each round.
  // With `by_levels`, a round takes just the states that the last one found, as one rank would.
  template <class T, class Visit>
  std::vector<std::size_t> run(std::vector<Index>& queue, std::span<T> by_slot, const Visit& visit,
                               bool by_levels = false) const;

  // Takes is_seed(state, row). Rows that fail is_usable(row) are never hit.
  template <class IsSeed, class IsUsable>
  Attractor attractor(Attractor::Rows needed, const IsSeed& is_seed,
                      const IsUsable& is_usable) const;
  template <class IsSeed>
  Attractor attractor(Attractor::Rows needed, const IsSeed& is_seed) const {
    return attractor(needed, is_seed, [](Index) { return true; });
  }

  // For each state, whether it can reach a seed.
  std::vector<bool> reaches(const std::function<bool(Index)>& is_seed) const;

  // Adds the seeds and all that reach them. The order is nearly the
  // one that a single rank would find.
  void breadth_first(std::span<const Index> seeds, Levels& levels) const;

  // For each slot, the least label that it can reach. `labels` are those of the block's states.
  std::vector<double> least_reached(std::span<const double> labels) const;
  // The least label from which it can be reached.
  std::vector<double> least_reaching(std::span<const double> labels) const;

 private:
  template <class Visit>
  void visit_at(std::span<const Index> keys, std::size_t place, Index offset,
                const Visit& visit) const {
    arcs_into_.prefetch_after(keys, place, offset);
    const Index slot = offset + keys[place];
    for (const Arc arc : arcs_into_[slot]) visit(slot, arc);
  }

  const Block& block_;
  Lists<Arc> arcs_into_;
};

template <class T, class Visit>
std::vector<std::size_t> BackwardSearch::run(std::vector<Index>& queue, std::span<T> by_slot,
                                             const Visit& visit, bool by_levels) const {
  std::vector<std::size_t> round_ends;
  std::size_t next = 0;
  for (Rounds rounds(block_.group()); rounds.go_on();) {
    const std::size_t first = next, end = by_levels ? queue.size() : first + rounds.quantum();
    for (; next < std::min(queue.size(), end); ++next)
      visit_at(queue, next, block_.slots.first_own, visit);
    round_ends.push_back(next);
    rounds.report(static_cast<std::int64_t>(next - first), next < queue.size());
    const std::vector<Index> ghosts =
        block_.layout->publish(std::span{queue}.subspan(first, next - first), by_slot, &rounds);
    for (std::size_t k = 0; k < ghosts.size(); ++k) visit_at(ghosts, k, 0, visit);
  }
  return round_ends;
}

template <class IsSeed, class IsUsable>
Attractor BackwardSearch::attractor(Attractor::Rows needed, const IsSeed& is_seed,
                                    const IsUsable& is_usable) const {
  Attractor found{.is_found = std::vector<std::uint8_t>(block_.slots.count),
                  .is_hit = std::vector<std::uint8_t>(block_.rows()),
                  .last_row = std::vector<Index>(block_.states())};
  found.order.reserve(block_.states());
  std::vector<Index> missing(block_.states());
  std::uint8_t* is_found = found.is_found.data() + block_.slots.first_own;
  const auto hit = [&](Index state, Index row) {
    if (is_found[state] != 0 || found.is_hit[row] != 0 || !is_usable(row)) return;
    found.is_hit[row] = 1;
    if (--missing[state] > 0) return;
    is_found[state] = 1;
    found.last_row[state] = row;
    found.order.push_back(state);
  };
  for (const Index state : block_.all_states()) {
    missing[state] = needed == Attractor::Rows::all ? block_.rows_of(state).size() : 1;
    for (const Index row : block_.rows_of(state)) {
      if (is_seed(state, row)) hit(state, row);
    }
  }
  found.round_ends =
      run(found.order, std::span{found.is_found}, [&](Index, Arc arc) { hit(arc.state, arc.row); });
  return found;
}

}  // namespace dist::markov
