#include "markov/solve/budget/free_order.hpp"

#include <numeric>

#include "markov/graph/strong_components.hpp"

namespace dist::markov {

FreeOrder::FreeOrder(const Block& graph, const Budget& budget, std::int64_t layer,
                     std::span<const std::uint8_t> is_held)
    : is_free(budget.prices.size()), place_of(graph.states(), -1) {
  const auto phase = graph.comm().phase(Profile::Phase::graph);
  Group& group = graph.group();
  for (Index price = 0; price < std::ssize(is_free); ++price)
    is_free[price] = budget.after(layer, price) == layer ? 1 : 0;
  std::vector<std::uint8_t> is_done(graph.slots.count);
  std::ranges::copy(is_held, is_done.begin());
  graph.layout->share(is_done);

  Buffer<Index> first{0}, targets;
  const auto successors = [&](Index state) {
    return std::span<const Index>{targets.data() + first[state], targets.data() + first[state + 1]};
  };
  const StrongComponents parts = group.separately([&] {
    for (const Index state : graph.all_states()) {
      for (const Index row : is_held[state] != 0 ? Indices{} : graph.rows_of(state)) {
        if (is_free[budget.price_of[row]] == 0) continue;
        for (const Index next : graph.successors_of_row(row)) {
          if (is_done[next] == 0) targets.push_back(next);
        }
      }
      first.push_back(static_cast<Index>(targets.size()));
    }
    return strong_components(graph.states(), successors, &group);
  });

  const auto placed = [&] { return static_cast<Index>(states.size()); };
  const auto append = [&](Index part, Index cycle) {
    for (const Index state : parts.members(part)) {
      place_of[state] = placed();
      states.push_back(state);
      cycle_at.push_back(cycle);
      is_done[state] = 1;
    }
  };
  const auto place_if_ready = [&](Index part) {
    const std::span<const Index> members = parts.members(part);
    if (is_held[members[0]] != 0) return true;
    Index cycle = plain;
    for (const Index state : members) {
      for (const Index next : successors(state)) {
        if (is_done[next] != 0) continue;
        if (next >= graph.states() || parts.component[next] != part) return false;
        cycle = loops;
      }
    }
    if (members.size() > 1) {
      cycle = static_cast<Index>(cycles.size());
      cycles.push_back({placed(), placed() + static_cast<Index>(members.size())});
    }
    append(part, cycle);
    return true;
  };
  std::vector<Index> waiting(parts.count());
  std::iota(waiting.begin(), waiting.end(), 0);
  while (true) {
    const Index begin = placed();
    std::erase_if(waiting, place_if_ready);
    if (!group.any(placed() > begin)) break;
    stages.push_back({begin, placed()});
    graph.layout->share(is_done);
    graph.allow_stop();
  }
  tangle.first = placed();
  for (const Index part : waiting) append(part, plain);
  tangle.last = placed();
  has_cycles = group.any(!cycles.empty());
  has_tangle = group.any(tangle.size() > 0);
}

}  // namespace dist::markov
