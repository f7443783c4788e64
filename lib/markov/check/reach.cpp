#include "markov/check/reach.hpp"

#include "markov/check/value_at.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/progress.hpp"
#include "markov/solve/solve_equations.hpp"

namespace dist::markov {

Solution solve_reach(Comm& comm, const Model& model, const Request& request, const Hooks& hooks,
                     Unfinished earlier) {
  const Options& options = request.options;
  Group group(comm, hooks.poll);
  const Subdomain graph(group, Block(model), Numbering::ghosts_last);
  SolverContext context = context_for(graph, options.thresholds, options.max_iterations);
  const Tolerance tolerance{options.tolerance, options.absolute_tolerance};
  const Objective objective{.maximize = request.problem.objective == Sense::maximize,
                            .is_probability = true};

  Buffer<Bounds> values(graph.slots.count);
  std::vector<Index> policy(graph.first_row.begin(), graph.first_row.end() - 1);
  Solution solution{.table = {.stages = 1}, .target = tolerance.widest(1) / 2};
  const auto attempt = [&] {
    for (const Index state : graph.all_states())
      values[state] = (*request.goal)[state] ? exactly(1) : open_value;
    solve_equations({.graph = graph, .objective = objective, .values = values, .policy = policy},
                    context);
    const double widest = extent_of(group, values)[0];
    // A written value is off the middle by at most its own rounding.
    solution.error_bound = widest == 0 ? 0 : widest / 2 + 0x1p-53;
    const double excess = solution.error_bound / solution.target;
    if (!request.initial) return excess;
    const Bounds start = bounds_at(graph, values, *request.initial);
    solution.initial_bounds = {start.low, start.high};
    if (start.width() == 0) return excess;
    return std::max(excess, start.width() / tolerance.widest(start.low));
  };

  const auto save = [&] {
    const Unfinished& work = context.progress->unfinished();
    if (!work.empty()) hooks.save({.unfinished = work});
  };
  Progress progress(graph, {}, 0, std::move(earlier), save);
  context.progress = &progress;
  try {
    const bool is_proven = narrow_down(group, tolerance, context, attempt);
    solution.stop = is_proven ? Stop::converged : Stop::precision_limit;
  } catch (const AgreedError&) {
    save();
    throw;
  }
  solution.iterations = allreduce(comm, context.sweeps, Max{});
  for (const Index state : graph.all_states()) {
    solution.table.values.push_back(values[state].middle());
    solution.table.actions.push_back(model.action[policy[state]]);
  }
  return solution;
}

}  // namespace dist::markov
