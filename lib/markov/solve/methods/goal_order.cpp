#include "markov/solve/methods/goal_order.hpp"

#include <bit>
#include <cmath>

#include "markov/graph/backward_search.hpp"
#include "markov/solve/bellman/in_place.hpp"

namespace dist::markov {
namespace {

// The row's likeliest next slot other than `self`, or `self` if it has no other.
[[gnu::always_inline]] inline Index likeliest_step(const Block& block, Index row, Index self) {
  // The upper half of a probability orders as the number does, and leaves room for the slot.
  // Of equal ones, the first wins.
  std::uint64_t best = ~static_cast<std::uint32_t>(self);
  for (const Index k : block.transitions_of(row)) {
    const auto next = static_cast<std::uint32_t>(block.next_slot[k]);
    const auto key = (std::bit_cast<std::uint64_t>(block.probability[k]) >> 32 << 32) | ~next;
    best = std::max(best, key & -static_cast<std::uint64_t>(block.next_slot[k] != self));
  }
  return static_cast<Index>(~best);
}

// Each row's likeliest step to another state: far fewer edges than transitions, and those that
// the order should follow.
Scratch<Transition> likeliest_transitions(const Block& shared_block) {
  const Block block = shared_block;  // a private copy stays in registers across the stores
  Scratch<Transition> likeliest(block.rows() + std::size_t{1});
  Transition* end = likeliest.data();
  // A distribution that many rows share is read once.
  constexpr Index unknown = -1;
  std::vector<Index> of_distribution(block.distribution.empty() ? 0 : block.distributions(),
                                     unknown);
  for (const Index state : block.all_states()) {
    const Index self = block.slot_of(state);
    Index last = self;
    for (const Index row : block.rows_of(state)) {
      Index next = unknown;
      if (!of_distribution.empty()) {
        Index& known = of_distribution[block.distribution[row]];
        if (known == unknown) known = likeliest_step(block, row, unknown);
        next = known;
      }
      if (next == unknown || next == self) next = likeliest_step(block, row, self);
      *end = {{state, row}, next};
      end += static_cast<int>(next != self) & static_cast<int>(next != last);
      last = next;
    }
  }
  likeliest.resize(end - likeliest.data());
  return likeliest;
}

struct Goals {
  double cost = infinity;
  std::vector<Index> states;
};

Goals find_goals(Iterate& iterate) {
  constexpr double mostly = 0.5;
  const Block& block = iterate.block();
  const bool may_stop = iterate.equation().may_stop;
  const auto stays = [&](Index state, Index row) {
    if (may_stop) return block.stops(row);
    for (const Index k : block.transitions_of(row)) {
      if (block.next_slot[k] == block.slot_of(state)) {
        return block.probability[k] >= mostly;
      }
    }
    return false;
  };
  // A policy would not stay in an expensive state, or by an expensive action. So a goal costs at
  // most the mean of the states' least costs, plus a tenth of their range.
  Scratch<double> least(block.states());
  Interval range;
  double sum = 0;
  for (const Index state : block.all_states()) {
    least[state] = block.least_cost(state);
    range.include(least[state]);
    sum += least[state];
  }
  const double too_expensive =
      iterate.group().sum(sum) / block.total_states + iterate.group().hull(range).width() / 10;

  Goals goals{may_stop ? 0 : too_expensive};
  for (const Index state : block.all_states()) {
    const double most = may_stop ? 0 : std::min(goals.cost, least[state]);
    if (least[state] > most) continue;
    for (const Index row : block.rows_of(state)) {
      if (block.cost[row] > most || !stays(state, row)) continue;
      if (block.cost[row] < goals.cost) goals.states.clear();
      goals.cost = block.cost[row];
      goals.states.push_back(state);
    }
  }
  const double cheapest = iterate.group().min(goals.states.empty() ? infinity : goals.cost);
  return goals.cost == cheapest ? goals : Goals{cheapest};
}

// A chain goes where it must, whatever that costs. So its goal is where the likeliest steps from
// the first state come full circle.
Goals end_of_likeliest_path(const Block& chain, std::span<const Transition> likeliest) {
  constexpr int most_crossings = 256;
  std::vector<bool> is_visited(chain.states());
  Index state = 0;
  for (int crossing = 0; crossing < most_crossings; ++crossing) {
    const Index start = state;
    while (chain.range().contains(state) && !is_visited[state - chain.first_state]) {
      const Index own = state - chain.first_state;
      is_visited[own] = true;
      const auto step = std::ranges::lower_bound(likeliest, own, {},
                                                 [](const auto& one) { return one.from.state; });
      if (step != likeliest.end() && step->from.state == own)
        state = chain.state_at(step->next_slot);
    }
    state = static_cast<Index>(chain.group().max(chain.range().contains(start) ? state : 0));
    if (state == start) break;
  }
  if (!chain.range().contains(state)) return {chain.group().min(infinity)};
  return {chain.group().min(chain.least_cost(state - chain.first_state)),
          {state - chain.first_state}};
}

}  // namespace

std::optional<GoalOrder> order_from_goals(Iterate& iterate, double least_mean_depth) {
  const Block& block = iterate.block();
  const bool may_stop = iterate.equation().may_stop;
  const bool is_long_run_chain =
      iterate.equation().has_gain && !iterate.group().any(block.rows() != block.states());
  Goals goals = is_long_run_chain ? Goals{0} : find_goals(iterate);
  if (goals.cost == infinity) return std::nullopt;
  // Without a discount, a state that the search misses has no finite estimate.
  Scratch<Transition> steps = may_stop ? distinct_transitions(block) : likeliest_transitions(block);
  if (is_long_run_chain) goals = end_of_likeliest_path(block, steps);
  const BackwardSearch search(block, std::exchange(steps, {}));

  Levels levels(block);
  search.breadth_first(goals.states, levels);

  // Some states may lead only to absorbing states that cost more. The states that lead to none
  // come last, in their own order.
  std::vector<Index> other_ends;
  for (const Index state : block.all_states()) {
    if (!levels.has(state) && block.is_absorbing(state)) {
      other_ends.push_back(state);
    }
  }
  search.breadth_first(other_ends, levels);
  const auto [reached, depths] = iterate.group().sum(std::ssize(levels.states), levels.depth_sum);
  for (const Index state : block.all_states()) levels.add(state);
  levels.end_round();

  const bool pays = 2 * reached >= block.total_states && depths >= least_mean_depth * reached;
  if (!pays && !may_stop) return std::nullopt;
  return GoalOrder{std::move(levels.states), std::move(levels.round_ends), goals.cost,
                   is_long_run_chain, depths / std::max(reached, 1.0)};
}

void estimate_values(Iterate& iterate, const GoalOrder& order) {
  Layout& layout = *iterate.block().layout;
  const Block& block = iterate.block();
  // An estimate of the bias needs a horizon, however long.
  constexpr double long_horizon = 1e5;
  const double discount =
      iterate.equation().has_gain ? 1 - 1 / long_horizon : iterate.equation().discount;
  const auto sweep = [&](std::span<const Index> states, Range part) {
    sweep_in_place(block, states, part, discount, iterate.extra_cost(), iterate.slots());
  };
  std::ranges::fill(iterate.values(), std::nan(""));
  for (const Index state : block.all_states()) {
    if (block.is_absorbing(state)) sweep({&state, 1}, {0, 1});
  }
  layout.share(iterate.slots());
  std::int64_t begin = 0;
  for (const std::int64_t end : order.round_ends) {
    sweep(order.states, {begin, end});
    layout.publish(std::span{order.states}.subspan(begin, end - begin), std::span{iterate.slots()});
    begin = end;
    iterate.group().allow_stop(1 + block.total_states / std::ssize(order.round_ends));
  }
}

}  // namespace dist::markov
