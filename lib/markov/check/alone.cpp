#include "base/buffer.hpp"
#include "markov/check/solve_component.hpp"
#include "markov/graph/strong_components.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::check {
namespace {

// A breadth-first search numbers most successors after their states. One pass from the last state
// to the first therefore solves much of a model, and reads memory in order.
std::vector<Index> solve_backwards(const Equations& equations, Effort& effort) {
  std::vector<Index> left;
  for (Index state = equations.graph.states() - 1; state >= 0; --state) {
    effort.spend(4);
    if (!is_open(equations.values[state])) continue;
    equations.values[state] = backup(equations, state, effort.rounding);
    if (is_open(equations.values[state])) left.push_back(state);
  }
  return left;
}

// The search reads a copy of the transitions among these states, since each of its steps waits for
// memory once for every array that it follows.
graph::StrongComponents components_among(const Graph& graph, std::span<const Index> states,
                                         std::span<const Index> number, Effort& effort) {
  Buffer<Index> first{0}, targets;
  first.reserve(states.size() + 1);
  targets.reserve(graph.transitions());
  for (const Index state : states) {
    effort.spend(4);
    for (const Index next : graph.successors(state)) {
      if (number[next] >= 0) targets.push_back(number[next]);
    }
    first.push_back(static_cast<Index>(targets.size()));
  }
  const auto successors = [&](Index k) {
    return std::span<const Index>{targets.data() + first[k], targets.data() + first[k + 1]};
  };
  return graph::strong_components(static_cast<Index>(states.size()), successors, effort.pause);
}

}  // namespace

void solve_alone(const Equations& equations, Effort& effort) {
  const std::vector<Index> left = solve_backwards(equations, effort);
  if (left.empty()) return;
  Buffer<Index> number(equations.values.size(), -1);
  for (Index k = 0; k < std::ssize(left); ++k) number[left[k]] = k;
  graph::StrongComponents parts = components_among(equations.graph, left, number, effort);
  for (Index& vertex : parts.vertices) vertex = left[vertex];

  Comm comm = solo_comm();
  for (Index part = 0; part < parts.count(); ++part) {
    const std::span<const Index> states = parts.members(part);
    std::size_t place = parts.first[part];
    effort.spend(16);
    if (states.size() == 1) {
      prefetch_after(equations, parts.vertices, place, number.data());
      solve_single(equations, states[0], effort.rounding);
      continue;
    }
    require_room(equations.graph, states, effort);
    for (Index k = 0; k < std::ssize(states); ++k) number[states[k]] = k;
    Component component;
    for (const Index state : states) {
      prefetch_after(equations, parts.vertices, place++, number.data());
      effort.spend(16);
      component.add(equations, state, number, effort.rounding);
    }
    adopt(equations, states, component.graph,
          solve_component(comm, component, equations.goal, effort));
  }
}

}  // namespace dist::check
