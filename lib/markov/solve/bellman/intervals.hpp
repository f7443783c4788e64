#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

inline Pair plus_reward(Pair value, double reward, double rounding) {
  if (reward == 0) return value;
  const Pair sum = (value + reward) * Pair{1 - rounding, 1 + rounding};
  return lesser(sum, greater(value, Pair{largest_low, infinity}));
}

// The best of a state's rows. It is judged by the end that a policy can guarantee.
class Best {
 public:
  explicit Best(bool maximize)
      : maximize_(maximize), value_(maximize ? Pair{-1, -1} : Pair{infinity, infinity}) {}

  void offer(Index row, Pair value) {
    if (row_ < 0 || (maximize_ ? value[0] > value_[0] : value[1] < value_[1])) row_ = row;
    value_ = maximize_ ? greater(value_, value) : lesser(value_, value);
  }
  Bounds take(const Equations& equations, Index state) const {
    if (!equations.policy.empty()) equations.policy[state] = row_;
    return bounds_of(value_);
  }

 private:
  bool maximize_;
  Pair value_;
  Index row_ = -1;
};

// A row's reward and expected value, rounded outwards. With `may_be_open`, it is open_value if a
// successor is open.
template <bool may_be_open>
[[gnu::always_inline]] inline Pair row_bounds(const Block& graph, const Bounds* values, Index row,
                                              double reward, double rounding) {
  const Indices transitions{graph.first_transition[row], graph.first_transition[row + 1]};
  Pair value = pair_of(values[graph.next_slot[transitions.first]]);
  if (may_be_open && value[0] < 0) return value;
  if (transitions.size() > 1) {
    Mean mean;
    for (const Index k : transitions) mean.add(graph.probability[k], values[graph.next_slot[k]]);
    if (may_be_open && mean.has_open_value()) return pair_of(open_value);
    value = mean.result(rounding);
  }
  return plus_reward(value, reward, rounding);
}

// The Bellman operator on intervals. It gives open_value if a successor is open.
inline Bounds backup(const Equations& equations, Index state, double rounding) {
  Best best(equations.objective.maximize);
  for (const Index row : equations.graph.rows_of(state)) {
    const Pair value = row_bounds<true>(equations.graph, equations.values.data(), row,
                                        equations.reward(row), rounding);
    if (value[0] < 0) return open_value;
    best.offer(row, value);
  }
  return best.take(equations, state);
}

// For states in an order that is all over the memory. Each array that
// a backup follows is fetched a few states before the next one.
[[gnu::always_inline]] inline void prefetch_after(const Equations& equations,
                                                  std::span<const Index> order, std::size_t place,
                                                  const Index* number = nullptr) {
  constexpr std::size_t lead = 6;
  if (place + 4 * lead >= order.size()) return;
  const Block& graph = equations.graph;
  __builtin_prefetch(&graph.first_row[order[place + 4 * lead]]);
  const Index row = graph.first_row[order[place + 3 * lead]];
  __builtin_prefetch(&graph.first_transition[row]);
  if (!equations.rewards.empty()) __builtin_prefetch(&equations.rewards[row]);
  const Index transition = graph.first_transition[graph.first_row[order[place + 2 * lead]]];
  __builtin_prefetch(&graph.next_slot[transition]);
  __builtin_prefetch(&graph.probability[transition]);
  for (const Index next : graph.successors(order[place + lead])) {
    __builtin_prefetch(&equations.values[next]);
    if (number != nullptr) __builtin_prefetch(number + next);
  }
}

// What a row gives apart from its transitions to other open states.
struct Exit {
  double reward = 0;
  double probability = 0;  // of going to a solved state
  Bounds value{0, 0};      // the mean of those states' values

  Pair payoff() const { return reward + probability * pair_of(value); }
};

// Splits a row, and calls keep(slot, probability) for each transition to another open state.
// Repeating the row until it leaves the state takes the place of a self-loop.
template <class Keep>
Exit split_row(const Equations& equations, Index state, Index row, double rounding,
               const Keep& keep) {
  const Block& graph = equations.graph;
  const double reward = equations.reward(row);
  double leaving = 0, solved = 0;
  bool has_loop = false;
  for (const Index k : graph.transitions_of(row)) {
    const Index next = graph.next_slot[k];
    has_loop |= next == state;
    if (next == state) continue;
    leaving += graph.probability[k];
    if (!is_open(equations.values[next])) solved += graph.probability[k];
  }
  if (leaving == 0) return {0, 1, exactly(reward > 0 ? infinity : equations.objective.staying)};

  // The mean's weights sum to 1 from the start, so that nothing magnifies what underflows in it.
  const double scale = has_loop ? 1 / leaving : 1;
  Mean mean;
  for (const Index k : graph.transitions_of(row)) {
    const Index next = graph.next_slot[k];
    if (next == state) continue;
    if (is_open(equations.values[next])) {
      keep(next, graph.probability[k] * scale);
    } else {
      mean.add(graph.probability[k] / solved, equations.values[next]);
    }
  }
  // Any upper end that adds the largest float64 becomes infinite.
  const double paid = std::min(reward * scale, std::numeric_limits<double>::max());
  if (solved == 0) return {paid};
  return {paid, solved * scale, bounds_of(mean.result(rounding))};
}

// For a state whose only open successor, if any, is itself.
inline void solve_single(const Equations& equations, Index state, double rounding) {
  Bounds value = backup(equations, state, rounding);
  if (is_open(value)) {
    Best best(equations.objective.maximize);
    for (const Index row : equations.graph.rows_of(state)) {
      const Exit exit = split_row(equations, state, row, rounding, [](Index, double) {});
      best.offer(row, plus_reward(pair_of(exit.value), exit.reward, rounding));
    }
    value = best.take(equations, state);
  }
  equations.values[state] = value;
}

}  // namespace dist::markov
