#include "markov/solve/certificates/plateaus.hpp"

#include <numeric>

namespace dist::markov {
namespace {

// Returns each open state's plateau, numbered from 0, and -1 for the other states.
std::vector<Index> find_plateaus(const Component& component, std::span<const Index> open_states,
                                 std::span<const Bounds> values, double closeness) {
  const Block& graph = component.graph;
  std::vector<Index> parent(graph.states(), -1);
  for (const Index state : open_states) parent[state] = state;
  const auto root_of = [&](Index state) {
    while (parent[state] != state) state = parent[state] = parent[parent[state]];
    return state;
  };
  for (const Index state : open_states) {
    const double value = values[state].middle();
    for (const Index row : graph.rows_of(state)) {
      if (component.exits[row].reward > 0) continue;
      for (const Index next : graph.successors_of_row(row)) {
        if (parent[next] < 0 || std::abs(values[next].middle() - value) > closeness * value)
          continue;
        const Index root = root_of(state);
        parent[root_of(next)] = root;
      }
    }
  }
  std::vector<Index> plateau(graph.states(), -1);
  for (Index count = 0; const Index state : open_states) {
    Index& number = plateau[root_of(state)];
    if (number < 0) number = count++;
    plateau[state] = number;
  }
  return plateau;
}

// The best values with each plateau as one state.
std::vector<Bounds> solve_merged(const Component& component, std::span<const Index> plateau,
                                 Index count, std::span<const Bounds> known,
                                 const Objective& objective, SolverContext& context) {
  const Block& graph = component.graph;
  const Lists<Index> members(count, [&](const auto& add) {
    for (Index state = 0; state < graph.states(); ++state) {
      if (plateau[state] >= 0) add(plateau[state], state);
    }
  });
  Model merged;
  std::vector<Bounds> values(count, open_value);
  std::vector<double> rewards;
  const auto add_solved = [&](Bounds value, double chance) {
    merged.add_transition(static_cast<Index>(values.size()), chance);
    values.push_back(value);
  };
  for (Index number = 0; number < count; ++number) {
    for (const Index state : members[number]) {
      for (const Index row : graph.rows_of(state)) {
        for (const Index k : graph.transitions_of(row)) {
          const Index next = graph.next_slot[k];
          plateau[next] < 0 ? add_solved(known[next], graph.probability[k])
                            : merged.add_transition(plateau[next], graph.probability[k]);
        }
        const Exit& exit = component.exits[row];
        if (exit.probability > 0) add_solved(exit.value, exit.probability);
        rewards.push_back(exit.reward);
        merged.end_row();
      }
    }
    merged.end_state();
  }
  const Subdomain linked(graph.group(), std::move(merged));
  context.solve_nested(
      {.graph = linked, .objective = objective, .values = values, .rewards = rewards}, context);
  return values;
}

// How far `high` is above `low`, in proportion, unless underflow has blurred both.
double excess(double low, double high) { return (high - low) / (low + 1e30 * underflow); }

}  // namespace

std::optional<std::vector<Bounds>> bound_over_plateaus(const Component& component,
                                                       std::span<const Index> open_states,
                                                       std::span<const Bounds> of_policy,
                                                       double margin, Objective objective,
                                                       SolverContext& context) {
  constexpr double most_gain = 1e3;  // from merging, in units of the closeness
  // No policy of the component stays in it for free, so none may gain by that now.
  objective.staying = objective.maximize ? 0 : objective.is_probability ? 1 : infinity;
  std::optional<std::vector<Bounds>> narrowest;
  double least_width = infinity;
  // Lingering pays where a step loses less than the margin, and a weak action loses little of a
  // slope.
  for (const double closeness : {32 * margin, 512 * margin, 8192 * margin}) {
    const std::vector<Index> plateau = find_plateaus(component, open_states, of_policy, closeness);
    const Index count = std::ranges::max(plateau) + 1;
    if (count == std::ssize(open_states)) break;
    const std::vector<Bounds> best =
        solve_merged(component, plateau, count, of_policy, objective, context);
    std::vector<Bounds> values(of_policy.begin(), of_policy.end());
    double width = 0;
    for (const Index state : open_states) {
      Bounds below = of_policy[state], above = best[plateau[state]];
      if (!objective.maximize) std::swap(below, above);
      const double allowed = std::max(most_gain * closeness, 4 * context.tolerance);
      if (!(excess(below.high, above.low) <= allowed)) return narrowest;
      values[state] = {below.low, above.high};
      width = std::max(width, excess(below.low, above.high));
    }
    if (width < least_width) narrowest = std::move(values);
    least_width = std::min(least_width, width);
    if (width <= most_gain * closeness) break;
  }
  return narrowest;
}

}  // namespace dist::markov
