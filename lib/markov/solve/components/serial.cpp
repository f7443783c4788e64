#include "base/buffer.hpp"
#include "markov/graph/strong_components.hpp"
#include "markov/solve/components/order.hpp"
#include "markov/solve/components/solve_component.hpp"

namespace dist::markov {
namespace {

// A breadth-first search numbers most successors after their states. One pass from the last state
// to the first therefore solves much of a model, and reads memory in order.
std::vector<Index> solve_backwards(const Equations& equations, const SolverContext& context) {
  const Block& graph = equations.graph;
  std::vector<Index> left;
  for (Index state = equations.graph.states() - 1; state >= 0; --state) {
    graph.group().spend(4);
    if (!is_open(equations.values[state])) continue;
    equations.values[state] = backup(equations, state, context.rounding);
    if (is_open(equations.values[state])) left.push_back(state);
  }
  return left;
}

// The search reads a copy of the transitions among these states, since each of its steps waits for
// memory once for every array that it follows.
StrongComponents components_among(const Block& graph, std::span<const Index> states,
                                  std::span<const Index> number) {
  Buffer<Index> first{0}, targets;
  first.reserve(states.size() + 1);
  targets.reserve(graph.transitions());
  for (const Index state : states) {
    graph.group().spend(4);
    for (const Index next : graph.successors(state)) {
      if (number[next] >= 0) targets.push_back(number[next]);
    }
    first.push_back(static_cast<Index>(targets.size()));
  }
  const auto successors = [&](Index k) {
    return std::span<const Index>{targets.data() + first[k], targets.data() + first[k + 1]};
  };
  return strong_components(static_cast<Index>(states.size()), successors, &graph.group());
}

}  // namespace

void solve_serial_components(const Equations& equations, SolverContext& context) {
  const std::vector<Index> left = solve_backwards(equations, context);
  if (left.empty()) return;
  Buffer<Index> number(equations.values.size(), -1);
  for (Index k = 0; k < std::ssize(left); ++k) number[left[k]] = k;
  StrongComponents parts = components_among(equations.graph, left, number);
  for (Index& vertex : parts.vertices) vertex = left[vertex];

  const Block& graph = equations.graph;
  for (Index part = 0; part < parts.count(); ++part) {
    const std::span<const Index> states = parts.members(part);
    std::size_t place = parts.first[part];
    graph.group().spend(16);
    if (states.size() == 1) {
      prefetch_after(equations, parts.vertices, place, number.data());
      solve_single(equations, states[0], context.rounding);
      continue;
    }
    require_room(equations.graph, states, context);
    for (Index k = 0; k < std::ssize(states); ++k) number[states[k]] = k;
    ComponentRows rows;
    for (const Index state : states) {
      prefetch_after(equations, parts.vertices, place++, number.data());
      graph.group().spend(16);
      rows.add(equations, state, number, context.rounding);
    }
    const Component component = std::move(rows).link(graph.group());
    adopt(equations, states, component.graph.first_row,
          solve_component(component, equations.objective, context));
  }
}

}  // namespace dist::markov
