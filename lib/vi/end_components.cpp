#include "vi/end_components.hpp"

#include "core/random.hpp"

namespace dist::vi {
namespace {

using Direction = Digraph::Direction;

// A state's number behind 20 random bits, all exact in a double. With random labels, a long chain
// of sets falls apart in a logarithmic number of rounds.
double label_of(Index state) {
  return static_cast<double>((scramble(state) >> 44 << 32) | static_cast<std::uint64_t>(state));
}
Index state_of(double label) { return static_cast<Index>(static_cast<std::uint64_t>(label) & ~0U); }

// Strikes out candidate rows until those left form strongly connected sets that none of them
// leaves.
class Refinement {
 public:
  explicit Refinement(Exchange& exchange)
      : exchange_(exchange),
        model_(exchange.model()),
        inside_(model_.rows()),
        rows_inside_(model_.states(), 0),
        lost_a_row_(model_.states()) {
    for (Index state = 0; state < model_.states(); ++state) {
      labels_.push_back(label_of(model_.first_state + state));
      for (Index row = model_.first_row[state]; row < model_.first_row[state + 1]; ++row) {
        inside_[row] = model_.payoff[row] == 0 && !is_self_loop(exchange, state, row);
        rows_inside_[state] += static_cast<Index>(inside_[row]);
      }
    }
  }

  EndComponents run() && {
    std::vector<double> least;
    std::int64_t largest_search = 8;
    for (bool struck = true; struck;) {
      largest_search =
          std::min<std::int64_t>(2 * largest_search, model_.transitions() + model_.rows());
      strike_rows_into_closed_sets(largest_search);
      // States of one set reach the same states, and are reached by the same.
      least = graph(Direction::to_predecessors).least_labels(labels_);
      struck = strike_rows_between(least);
      struck |= strike_rows_between(graph(Direction::to_successors).least_labels(labels_));
    }
    EndComponents components{.inside = std::move(inside_)};
    for (Index state = 0; state < model_.states(); ++state) {
      components.leader.push_back(rows_inside_[state] > 0 ? state_of(least[state])
                                                          : EndComponents::none);
    }
    return components;
  }

 private:
  Digraph graph(Direction direction) {
    return {exchange_, transitions_where(exchange_, [&](Index, Index row) { return inside_[row]; }),
            direction};
  }

  void strike(Index state, Index row) {
    inside_[row] = false;
    --rows_inside_[state];
  }

  // No row into a closed set can be part of a cycle, and striking it may close another. All of that
  // happens in one flood, where whole rounds would peel a chain of small sets one by one.
  void strike_rows_into_closed_sets(std::int64_t largest_search) {
    constexpr Index no_row = -1;
    sealed_by_.assign(model_.states(), EndComponents::none);
    wasted_steps_ = 0;
    std::vector<bool> announced(model_.states());
    std::vector<Digraph::Note> suspects;
    for (Index state = 0; state < model_.states(); ++state) {
      if (rows_inside_[state] == 0 || lost_a_row_[state]) suspects.push_back({state, no_row, -1});
      lost_a_row_[state] = false;
    }
    graph(Direction::to_predecessors)
        .flood(std::move(suspects), [&](const Digraph::Note& note) -> std::optional<double> {
          const Index state = note.state;
          if (sealed_by_[state] == EndComponents::none) {
            if (note.row != no_row && !inside_[note.row]) return std::nullopt;
            if (note.row != no_row) strike(state, note.row);
            if (!seal_set_around(state, largest_search)) return std::nullopt;
          }
          // The rows that a sealed state still has stay within its set.
          if (announced[state]) return std::nullopt;
          announced[state] = true;
          return 0;
        });
  }

  // Seals the states that `start` can reach, if they are few, all ours, and not sealed yet.
  bool seal_set_around(Index start, std::int64_t largest_search) {
    const bool can_afford = wasted_steps_ < 4 * std::int64_t{model_.transitions()};
    if (rows_inside_[start] > 0 && !can_afford) return false;
    std::vector<Index> set{start};
    sealed_by_[start] = start;
    std::int64_t steps = 0;
    const auto expand = [&](Index state) {
      for (Index row = model_.first_row[state]; row < model_.first_row[state + 1]; ++row) {
        if (rows_inside_[state] > 0 && ++steps > largest_search) return false;
        if (!inside_[row]) continue;
        for (Index k = model_.first_transition[row]; k < model_.first_transition[row + 1]; ++k) {
          const Index next = model_.next_state[k] - exchange_.slots().first_own;
          if (next < 0 || next >= model_.states() || ++steps > largest_search) return false;
          if (sealed_by_[next] == start) continue;
          if (sealed_by_[next] != EndComponents::none) return false;
          sealed_by_[next] = start;
          set.push_back(next);
        }
      }
      return true;
    };
    std::size_t expanded = 0;
    while (expanded < set.size() && expand(set[expanded])) ++expanded;
    if (expanded == set.size()) return true;
    wasted_steps_ += steps;
    for (const Index state : set) sealed_by_[state] = EndComponents::none;
    return false;
  }

  // Returns whether any rank had a row that leads to a state of another colour.
  bool strike_rows_between(const std::vector<double>& colours) {
    Scratch<double> by_slot(exchange_.slots().count);
    std::ranges::copy(colours, by_slot.begin() + exchange_.slots().first_own);
    exchange_.share(by_slot);
    bool struck = false;
    for (Index state = 0; state < model_.states(); ++state) {
      for (Index row = model_.first_row[state]; row < model_.first_row[state + 1]; ++row) {
        for (Index k = model_.first_transition[row];
             inside_[row] && k < model_.first_transition[row + 1]; ++k) {
          if (by_slot[model_.next_state[k]] == colours[state]) continue;
          strike(state, row);
          lost_a_row_[state] = true;
          struck = true;
        }
      }
    }
    return exchange_.max(struck ? 1 : 0) > 0;
  }

  Exchange& exchange_;
  const mdp::Model& model_;
  std::vector<bool> inside_;
  std::vector<Index> rows_inside_;
  std::vector<bool> lost_a_row_;  // since the last flood
  std::vector<double> labels_;
  std::vector<Index> sealed_by_;
  std::int64_t wasted_steps_ = 0;
};

}  // namespace

EndComponents find_free_end_components(Exchange& exchange) { return Refinement(exchange).run(); }

bool is_self_loop(const Exchange& exchange, Index state, Index row) {
  const mdp::Model& model = exchange.model();
  const Index first = model.first_transition[row];
  return model.first_transition[row + 1] == first + 1 &&
         model.next_state[first] == exchange.slots().first_own + state;
}

}  // namespace dist::vi
