// The two sums are the payoff and the chance of leaving, of which the second is known to end at 1.

#include "markov/solve/components/by_increments.hpp"

#include "markov/solve/certificates/increments.hpp"

namespace dist::markov {

bool solve_by_increments(const Component& component, std::span<const Index> open_states,
                         double most_sweeps, SolverContext& context, std::span<Bounds> values) {
  const Block& graph = component.graph;
  std::vector<std::uint8_t> is_swept(graph.slots.count);
  for (const Index state : open_states) is_swept[state] = 1;
  graph.layout->share(is_swept);
  const auto of_visit = [&](Index state) {
    const Exit& exit = component.exits[state];
    Increments::Sums sums{exit.payoff(), Pair{exit.probability, exit.probability}};
    for (const Index k : graph.transitions_of(state)) {
      if (is_swept[graph.next_slot[k]] != 0) continue;
      sums.numerator += graph.probability[k] * pair_of(values[graph.next_slot[k]]);
      sums.denominator += graph.probability[k];
    }
    return sums;
  };
  Increments increments(graph, open_states, of_visit, context);

  std::vector<Increments::Sums> so_far(graph.states());
  const auto value_of = [&](Index state) {
    const auto [payoff, left] = so_far[state];
    const Pair rest = greater(1 - Pair{left[1], left[0]}, Pair{0, 0});
    const Pair sum = payoff + rest * pair_of(increments.quotient());
    return bounds_of(greater(widened(sum, 0x1p-50), Pair{0, 0}));
  };
  // Other components may add their errors.
  const double accuracy = context.accuracy() / 4;
  const auto is_wide = [&](Index state) {
    const Bounds value = value_of(state);
    return !(value.width() <= accuracy * value.low);
  };
  for (; graph.group().any(std::ranges::any_of(open_states, is_wide)); increments.sweep()) {
    if (!increments.may_reach(accuracy, most_sweeps)) return false;
    for (const Index state : open_states) {
      auto& [payoff, left] = so_far[state];
      payoff = widened(payoff + increments.at(state).numerator, 0x1p-51);
      left = widened(left + increments.at(state).denominator, 0x1p-51);
    }
  }
  for (const Index state : open_states) values[state] = value_of(state);
  graph.layout->share(values);
  context.has_used_margin = true;
  return true;
}

}  // namespace dist::markov
