#include "markov/graph/end_components.hpp"

#include "base/random.hpp"

namespace dist::graph {
namespace {

using Direction = Digraph::Direction;

// A state's number behind 20 random bits, all exact in a double. With random labels, a long chain
// of sets falls apart in a logarithmic number of rounds.
double label_of(Index state) {
  return static_cast<double>((scramble(state) >> 44 << 32) | static_cast<std::uint64_t>(state));
}
Index state_of(double label) { return static_cast<Index>(static_cast<std::uint64_t>(label) & ~0U); }

// Removes candidate rows until those left form strongly connected sets that none of them leaves.
// The sets are told apart by colouring (Orzan, 2004), and small ones by a bounded local search.
class Refinement {
 public:
  explicit Refinement(Subdomain domain)
      : domain_(domain),
        block_(domain.block),
        inside_(block_.rows()),
        rows_inside_(block_.states(), 0),
        lost_a_row_(block_.states()) {
    for (const Index state : block_.all_states()) {
      labels_.push_back(label_of(block_.first_state + state));
      for (const Index row : block_.rows_of(state)) {
        inside_[row] = block_.cost[row] == 0 && !block_.is_self_loop(state, row);
        rows_inside_[state] += static_cast<Index>(inside_[row]);
      }
    }
  }

  EndComponents run() && {
    if (!domain_.first_state_where([&](Index state) { return rows_inside_[state] > 0; })) {
      return {std::vector(block_.states(), EndComponents::none), std::move(inside_)};
    }
    std::vector<double> least;
    std::int64_t largest_search = 8;
    for (bool removed = true; removed;) {
      largest_search = std::min<std::int64_t>(2 * largest_search,
                                              std::int64_t{block_.transitions()} + block_.rows());
      remove_rows_into_closed_sets(largest_search);
      // States of one set reach the same states, and are reached by the same.
      least = graph(Direction::to_predecessors).least_labels(labels_);
      removed = remove_rows_between(least);
      removed |= remove_rows_between(graph(Direction::to_successors).least_labels(labels_));
    }
    EndComponents components{.inside = std::move(inside_)};
    for (const Index state : block_.all_states()) {
      components.leader.push_back(rows_inside_[state] > 0 ? state_of(least[state])
                                                          : EndComponents::none);
    }
    return components;
  }

 private:
  Digraph graph(Direction direction) {
    return {domain_, transitions_where(block_, [&](Index, Index row) { return inside_[row]; }),
            direction};
  }

  void remove_row(Index state, Index row) {
    inside_[row] = false;
    --rows_inside_[state];
  }

  // No row into a closed set can be part of a cycle, and removing it may close another. All of that
  // happens in one propagation, where whole rounds would peel a chain of small sets one by one.
  void remove_rows_into_closed_sets(std::int64_t largest_search) {
    constexpr Index no_row = -1;
    closed_set_.assign(block_.states(), EndComponents::none);
    wasted_steps_ = 0;
    std::vector<bool> announced(block_.states());
    std::vector<Digraph::Message> suspects;
    for (const Index state : block_.all_states()) {
      if (rows_inside_[state] == 0 || lost_a_row_[state]) suspects.push_back({state, no_row, -1});
      lost_a_row_[state] = false;
    }
    graph(Direction::to_predecessors)
        .propagate(std::move(suspects),
                   [&](const Digraph::Message& message) -> std::optional<double> {
                     const Index state = message.state;
                     if (closed_set_[state] == EndComponents::none) {
                       if (message.row != no_row && !inside_[message.row]) return std::nullopt;
                       if (message.row != no_row) remove_row(state, message.row);
                       if (!mark_closed_set(state, largest_search)) return std::nullopt;
                     }
                     // The rows that a state of a closed set still has stay within its set.
                     if (announced[state]) return std::nullopt;
                     announced[state] = true;
                     return 0;
                   });
  }

  // Marks the states that `start` can reach as a closed set, if they are few, all in this block,
  // and in no closed set yet.
  bool mark_closed_set(Index start, std::int64_t largest_search) {
    const bool can_afford = wasted_steps_ < 4 * std::int64_t{block_.transitions()};
    if (rows_inside_[start] > 0 && !can_afford) return false;
    std::vector<Index> set{start};
    closed_set_[start] = start;
    std::int64_t steps = 0;
    const auto expand = [&](Index state) {
      for (const Index row : block_.rows_of(state)) {
        if (rows_inside_[state] > 0 && ++steps > largest_search) return false;
        if (!inside_[row]) continue;
        for (const Index k : block_.transitions_of(row)) {
          const Index next = block_.next_slot[k] - block_.slots.first_own;
          if (next < 0 || next >= block_.states() || ++steps > largest_search) return false;
          if (closed_set_[next] == start) continue;
          if (closed_set_[next] != EndComponents::none) return false;
          closed_set_[next] = start;
          set.push_back(next);
        }
      }
      return true;
    };
    std::size_t expanded = 0;
    while (expanded < set.size() && expand(set[expanded])) ++expanded;
    if (expanded == set.size()) return true;
    wasted_steps_ += steps;
    for (const Index state : set) closed_set_[state] = EndComponents::none;
    return false;
  }

  // Returns whether any rank had a row that leads to a state of another colour.
  bool remove_rows_between(const std::vector<double>& colours) {
    Scratch<double> by_slot(block_.slots.count);
    std::ranges::copy(colours, by_slot.begin() + block_.slots.first_own);
    domain_.exchange.share(by_slot);
    bool removed = false;
    for (const Index state : block_.all_states()) {
      for (const Index row : block_.rows_of(state)) {
        for (const Index k : block_.transitions_of(row)) {
          if (!inside_[row]) break;
          if (by_slot[block_.next_slot[k]] == colours[state]) continue;
          remove_row(state, row);
          lost_a_row_[state] = true;
          removed = true;
        }
      }
    }
    return domain_.group().any(removed);
  }

  Subdomain domain_;
  const mdp::Block& block_;
  std::vector<bool> inside_;
  std::vector<Index> rows_inside_;
  std::vector<bool> lost_a_row_;  // since the last propagation
  std::vector<double> labels_;
  std::vector<Index> closed_set_;
  std::int64_t wasted_steps_ = 0;
};

}  // namespace

EndComponents find_free_end_components(Subdomain domain) { return Refinement(domain).run(); }

}  // namespace dist::graph
