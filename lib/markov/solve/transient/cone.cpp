#include "markov/solve/transient/cone.hpp"

#include <numeric>

namespace dist::markov {
namespace {

// Collective. For each slot.
Buffer<std::uint8_t> find_constant_states(const Equations& equations,
                                          std::span<const std::uint8_t> is_held) {
  const Block& graph = equations.graph;
  Buffer<std::uint8_t> is_constant(graph.slots.count);
  for (const Index state : graph.all_states()) {
    const bool moves =
        (is_held.empty() || is_held[state] == 0) && graph.any_row(state, [&](Index row) {
          return !graph.is_self_loop(state, row) || equations.reward(row) > 0;
        });
    is_constant[state] = moves ? 0 : 1;
  }
  graph.layout->share(is_constant);
  return is_constant;
}

// Collective. The greatest common divisor of all detours.
std::int64_t period_of(const Block& graph, std::span<const Index> distance) {
  Index period = 0;
  for (Index state = 0; state < graph.states() && period != 1; ++state) {
    if (distance[state] == Cone::outside) continue;
    for (const Index next : graph.successors(state)) {
      const Index detour = distance[state] + 1 - distance[next];
      if (detour != 0 && distance[next] != Cone::outside) period = std::gcd(period, detour);
    }
  }
  return graph.group().combine(period, [](Index a, Index b) { return std::gcd(a, b); });
}

}  // namespace

Cone cone_from(std::span<const Index> states, const Equations& equations,
               std::span<const std::uint8_t> is_held, std::int64_t radius) {
  const Block& graph = equations.graph;
  const auto phase = graph.comm().phase(Profile::Phase::graph);
  Buffer<std::uint8_t> is_closed = find_constant_states(equations, is_held);
  Buffer<Index> distance(graph.slots.count, Cone::outside);
  std::vector<Index> frontier, found, ghosts;
  const auto meet = [&](Index slot, Index steps) {
    if (std::exchange(is_closed[slot], 1) != 0) return;
    distance[slot] = steps;
    (slot < graph.states() ? found : ghosts).push_back(slot);
  };
  for (const Index state : states) meet(state, 0);
  for (Index steps = 1; steps <= radius; ++steps) {
    const auto widest = static_cast<std::int64_t>(graph.group().max(std::ssize(found)));
    if (widest == 0) break;
    frontier.swap(found);
    found.clear();
    ghosts.clear();
    for (const Index state : frontier) {
      for (const Index next : graph.successors(state)) meet(next, steps);
    }
    if (graph.comm().size() > 1) graph.layout->send_back<Index>(ghosts, distance, meet);
    graph.group().allow_stop(widest);
  }
  graph.layout->share(distance);
  const std::int64_t period = period_of(graph, distance);
  return {std::move(distance), period};
}

}  // namespace dist::markov
