#include "markov/solve/components/component.hpp"

#include <fmt/core.h>

#include "base/machine.hpp"
#include "base/units.hpp"

namespace dist::markov {

// Most of a state's bytes are the iterates of an extrapolation.
double bytes_to_solve(const Block& graph) {
  return 160.0 * graph.states() + 56.0 * graph.rows() + 20.0 * graph.transitions();
}

void require_room(const Block& graph, std::span<const Index> states, const SolverContext& context) {
  constexpr std::size_t always_fit = 100'000;
  if (states.size() < always_fit) return;
  // As if they were typical states.
  require_memory(bytes_to_solve(graph) * static_cast<double>(states.size()) / graph.states(),
                 fmt::format("solving a strongly connected component of {} states",
                             format_count(std::ssize(states))),
                 context.ranks_on_node);
}

Component restrict_to(const Equations& equations, std::span<const Index> states,
                      const SolverContext& context) {
  const Block& graph = equations.graph;
  Buffer<Index> place(graph.slots.count);
  Layout layout = graph.layout->restricted(states, place);
  ComponentRows rows;
  agree(graph.comm(), [&] {
    require_room(graph, states, context);
    for (std::size_t k = 0; k < states.size(); ++k) {
      prefetch_after(equations, states, k, place.data());
      graph.group().spend(16);
      rows.add(equations, states[k], place, context.rounding);
    }
  });
  return {{std::move(rows.graph), std::move(layout)},
          std::move(rows.exits),
          {equations.values, states}};
}

void adopt(const Equations& equations, std::span<const Index> states,
           std::span<const Index> first_row, const ComponentSolution& solution) {
  for (Index k = 0; k < std::ssize(states); ++k) {
    equations.values[states[k]] = solution.values[k];
    if (equations.policy.empty()) continue;
    equations.policy[states[k]] =
        equations.graph.first_row[states[k]] + solution.policy[k] - first_row[k];
  }
}

}  // namespace dist::markov
