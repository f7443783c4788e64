#include "markov/solve/components/by_total.hpp"

#include "markov/model/builder.hpp"
#include "markov/solve/solver.hpp"

namespace dist::markov {
namespace {

struct TotalModel {
  Model model;        // each rank has a terminal state after its open ones
  double doubt = 0;   // of the values at which paths end
  double payoff = 0;  // the greatest
};

TotalModel total_model(const Component& component, std::span<const Index> open_states,
                       std::span<const Bounds> values) {
  const Block& graph = component.graph;
  const Blocks blocks(graph.comm(), std::ssize(open_states) + 1);
  const Index first = blocks.first(graph.comm().rank());
  Buffer<Index> number(graph.slots.count, -1);
  Index end = first;
  for (const Index state : open_states) number[state] = end++;
  graph.layout->share(number);

  return agree(graph.comm(), [&] {
    TotalModel total;
    BuildOptions options{.normalize = true, .terminal = std::vector<bool>(open_states.size())};
    options.terminal.push_back(true);
    ModelBuilder builder(blocks.total(), first,
                         {end - first + 1, graph.rows() + 1, graph.transitions() + graph.rows()},
                         std::move(options));
    for (const Index state : open_states) {
      graph.group().spend(16);
      for (const Index row : graph.rows_of(state)) {
        const Exit& exit = component.exits[row];
        double ending = exit.probability, doubt = exit.value.width();
        double payoff = exit.reward + exit.probability * exit.value.low;
        for (const Index k : graph.transitions_of(row)) {
          const Index next = graph.next_slot[k];
          if (number[next] >= 0) {
            builder.add_transition(number[next], graph.probability[k]);
            continue;
          }
          ending += graph.probability[k];
          payoff += graph.probability[k] * values[next].low;
        }
        builder.add_transition(end, ending);
        builder.end_row(row, payoff);
        if (payoff == infinity) continue;
        total.doubt = std::max(total.doubt, doubt);
        total.payoff = std::max(total.payoff, payoff);
      }
      builder.end_state();
    }
    builder.end_state();
    total.model = std::move(builder).finish();
    return total;
  });
}

}  // namespace

bool solve_as_total(const Component& component, std::span<const Index> open_states,
                    const Objective& objective, SolverContext& context,
                    ComponentSolution& solution) {
  // Beyond these, a policy lingers, or the policies come one state at a time.
  constexpr std::int64_t most_iterations = 100;
  // Other components may add their errors, and values a little below the greatest should do too.
  constexpr double reserve = 1.0 / 64;
  constexpr double most_reward = 1e100;
  const Block& graph = component.graph;
  Group& group = graph.group();
  const auto is_huge = [](const Exit& exit) {
    return exit.reward > most_reward ||
           (exit.value.high > most_reward && exit.value.low < infinity);
  };
  if (group.any(std::ranges::any_of(component.exits, is_huge))) return false;

  // Its turn to relative bounds would lead back here, without end.
  Thresholds thresholds = context.thresholds;
  thresholds.lingering_iterations = 0;
  TotalModel total = total_model(component, open_states, solution.values);
  const Solution found =
      solve(graph.comm(), std::move(total.model),
            {objective.maximize ? Sense::maximize : Sense::minimize, Criterion::total},
            {.tolerance = std::max(reserve * context.accuracy(), 1e-15),
             .max_iterations = std::min(context.max_sweeps, most_iterations),
             .thresholds = thresholds},
            {.poll = [&] { return group.poll_here(); }});
  if (found.stop == Stop::interrupted) throw AgreedStop();
  context.sweeps += found.iterations;
  if (found.stop != Stop::converged) return false;

  // The bound speaks of the model in float64, so its slack must cover the true numbers.
  const std::span<const double> values = found.table.values;
  const double largest = group.max(std::ranges::max(values)) + found.error_bound;
  const double rounding = 4 * context.rounding * (largest + group.max(total.payoff)) + underflow;
  if (!(rounding <= found.slack)) return false;
  const Pair error{-found.error_bound, found.error_bound + group.max(total.doubt)};
  for (std::size_t k = 0; k < open_states.size(); ++k) {
    solution.values[open_states[k]] =
        bounds_of(greater(values[k] + error + Pair{-rounding, rounding}, Pair{0, 0}));
    solution.policy[open_states[k]] = found.table.actions[k];
  }
  graph.layout->share(solution.values);
  return true;
}

}  // namespace dist::markov
