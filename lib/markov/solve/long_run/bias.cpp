// The bias is the least sum of cost less gain, over the rows that keep the gain. Those terms have
// either sign, so a potential first makes them all non-negative, which changes each sum by a known
// amount. Within a class, that is the class's own bias. The other rows are taken only finitely
// often, and for them it is the most that they can fall short by in all.

#include "markov/solve/long_run/bias.hpp"

#include "markov/model/subdomain.hpp"
#include "markov/solve/solve_equations.hpp"

namespace dist::markov {
namespace {

bool may_keep_gain(const Block& graph, std::span<const Bounds> gains, Index state, Index row,
                   double rounding) {
  double change = 0;
  for (const Index k : graph.transitions_of(row)) {
    if (graph.next_slot[k] == state) continue;
    const double step = graph.probability[k] * (gains[graph.next_slot[k]].low - gains[state].high);
    change += step - rounding * std::abs(step);
  }
  return change <= 0;
}

// Collective. Adds sign times the best sum of the rewards to the potential, for each slot. Returns
// false, and adds nothing, unless all are finite.
bool add_best_sums(const Block& graph, bool maximize, std::span<const double> rewards,
                   std::span<Index> policy, double sign, std::span<double> potential,
                   SolverContext& context) {
  const auto is_moderate_cost = [](double reward) { return reward < 1e300; };
  if (graph.group().any(!std::ranges::all_of(rewards, is_moderate_cost))) return false;
  Buffer<Bounds> sums(graph.slots.count, open_value);
  try {
    solve_equations({graph, {.maximize = maximize}, sums, rewards, 0, policy}, context);
  } catch (const AgreedError& error) {
    if (error.status() != ExitStatus::not_converged) throw;
    return false;
  }
  if (graph.group().any(std::ranges::any_of(sums, [](Bounds sum) { return sum.high == infinity; })))
    return false;
  for (Index slot = 0; slot < graph.slots.count; ++slot)
    potential[slot] += sign * sums[slot].middle();
  return true;
}

}  // namespace

Bias find_bias(const Block& graph, std::span<const Bounds> gains, double error_bound,
               std::span<const Index> policy, const ClassBiases& classes, SolverContext context) {
  // The bias has no bound, so it is not worth any number of sweeps.
  constexpr std::int64_t most_sweeps = 20'000;
  context.max_sweeps = std::min(context.max_sweeps, most_sweeps);
  Model rows;  // whose actions are the graph's rows
  for (const Index state : graph.all_states()) {
    for (const Index row : graph.rows_of(state)) {
      if (!classes.stays[row] && row != policy[state] &&
          !may_keep_gain(graph, gains, state, row, context.rounding))
        continue;
      for (const Index k : graph.transitions_of(row))
        rows.add_transition(graph.state_at(graph.next_slot[k]), graph.probability[k]);
      rows.end_row(row, graph.cost[row] - gains[state].middle());
    }
    rows.end_state();
  }
  const Subdomain kept(graph.group(), std::move(rows), Numbering::ghosts_last);
  const auto stays = [&](Index row) -> bool { return classes.stays[kept.action[row]]; };
  const auto for_rows = [&](const auto& visit) {
    for (const Index state : kept.all_states()) {
      for (const Index row : kept.rows_of(state)) visit(state, row);
    }
  };
  // And how much of it may be rounding.
  const auto drift = [&](std::span<const double> potential, Index state, Index row) {
    Pair sum{0, 0};
    for (const Index k : kept.transitions_of(row)) {
      const double rise = potential[kept.next_slot[k]] - potential[state];
      sum += kept.probability[k] * Pair{rise, context.rounding * std::abs(rise)};
    }
    return sum;
  };

  Bias bias{classes.bias};
  bias.values.resize(kept.slots.count);
  kept.layout->share(bias.values);
  std::vector<double> costs(kept.rows()), shortfalls(kept.rows());
  for_rows([&](Index state, Index row) {
    const Pair rise = drift(bias.values, state, row);
    costs[row] = kept.cost[row] + rise[0];
    // Staying where the gain is earned must be free.
    const double noise = 2 * (error_bound + rise[1] + context.rounding * std::abs(kept.cost[row]));
    if (stays(row) && costs[row] <= noise) costs[row] = 0;
    shortfalls[row] = std::max(0.0, -costs[row]);
  });
  std::vector<double> potential(kept.slots.count);
  std::vector<Index> greedy(kept.first_row.begin(), kept.first_row.end() - 1);
  if (add_best_sums(kept, true, shortfalls, {}, -1, potential, context)) {
    for_rows([&](Index state, Index row) {
      if (!stays(row)) costs[row] = std::max(0.0, costs[row] + drift(potential, state, row)[0]);
    });
    if (add_best_sums(kept, false, costs, greedy, 1, potential, context)) {
      for (const Index state : kept.all_states()) bias.values[state] += potential[state];
      for (const Index row : greedy) bias.greedy.push_back(kept.action[row]);
    }
  }
  bias.values.resize(kept.states());
  return bias;
}

}  // namespace dist::markov
