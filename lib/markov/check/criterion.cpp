#include "markov/check/criterion.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "markov/check/controlled_criterion.hpp"
#include "markov/check/dead_ends.hpp"
#include "markov/check/policy.hpp"
#include "markov/check/reach.hpp"
#include "markov/check/value_at.hpp"
#include "markov/model/rates.hpp"
#include "markov/solve/solver.hpp"

namespace dist::markov {
namespace {

void scale_values(Table& table, double factor) {
  for (double& value : table.values) value *= factor;
}

// The uniformised chain makes `uniform_rate` steps in a unit of time. With the payoffs as they are,
// its gain is the model's, and its values are uniform_rate + discount_rate times the model's.
Solution solve_in_continuous_time(Comm& comm, double uniform_rate, const Optimizer& optimize,
                                  const Request& request, Hooks hooks, Snapshot start) {
  // The rest of the tolerance is left for the rounding of the rates and of the discount.
  constexpr double solver_share = 0.9;
  const bool is_average = request.problem.criterion == Criterion::average;
  const double scale = uniform_rate + request.discount_rate;
  const double bound_scale = is_average ? 1 : scale;
  Problem problem = request.problem;
  problem.discount = uniform_rate / scale;
  Options options = request.options;
  options.tolerance *= solver_share;
  if (options.absolute_tolerance) *options.absolute_tolerance *= solver_share * bound_scale;
  scale_values(start.table, scale);
  hooks.save = [scale, save = hooks.save](Snapshot snapshot) {
    scale_values(snapshot.table, 1 / scale);
    save(snapshot);
  };
  hooks.on_iteration = [bound_scale, show = hooks.on_iteration](IterationEvent event) {
    event.error_bound /= bound_scale;
    event.target /= bound_scale;
    show(event);
  };

  Solution solution = optimize(problem, options, hooks, start);
  double magnitude = 0;
  for (const double value : solution.table.values) magnitude = std::max(magnitude, std::abs(value));
  magnitude = allreduce(comm, magnitude, Max{});
  const double rounding = 4 * epsilon * magnitude / (is_average ? 1 : 1 - problem.discount);
  solution.error_bound = (solution.error_bound + rounding) / bound_scale;
  solution.target /= solver_share * bound_scale;
  if (solution.stop == Stop::converged && solution.error_bound > solution.target) {
    solution.stop = Stop::precision_limit;
  }
  scale_values(solution.table, 1 / scale);
  return solution;
}

// A large model first gets a rough solution without shocks. At a small temperature that saves most
// of Newton's steps, which cost far more than the solver's own.
Solution solve_with_shocks(const Subject& subject, const Optimizer& optimize,
                           const Request& request, const Hooks& hooks, const Snapshot& start) {
  if (start.table.stages == 0 && request.options.method == Method::automatic &&
      subject.model.total_states > request.options.thresholds.small_states) {
    Problem plain = request.problem;
    plain.temperature = 0;
    Solution rough =
        optimize(plain, {.tolerance = 1e-4, .max_iterations = 1000}, {.poll = hooks.poll}, {});
    if (rough.stop == Stop::interrupted) return rough;
    return optimize(request.problem, request.options, hooks,
                    {start.iterations, std::move(rough.table)});
  }
  return optimize(request.problem, request.options, hooks, start);
}

// Empty unless the model has dead ends that the initial state can avoid.
std::optional<Solution> solve_around_dead_ends(Comm& comm, const Model& model,
                                               std::span<const double> payoffs,
                                               const Request& request, const Hooks& hooks,
                                               const Snapshot& start) {
  const Sense objective = request.problem.objective;
  auto dead_ends = find_dead_ends(comm, {model, payoffs}, request, hooks);
  if (!dead_ends) return std::nullopt;
  Solution solution =
      solve(comm, std::move(dead_ends->rest), request.problem, request.options, hooks, start);
  if (solution.table.stages == 0) return solution;
  for (const Index state : dead_ends->states) {
    solution.table.values[state] = objective == Sense::minimize ? infinity : -infinity;
    solution.table.actions[state] = model.action[model.first_row[state]];
  }
  return solution;
}

// The cases that start from the model's graph; empty for any other.
std::optional<Solution> solve_by_graph(Comm& comm, const Subject& subject, const Request& request,
                                       const Hooks& hooks, const Snapshot& start) {
  if (!request.goal && (request.problem.criterion != Criterion::total || !request.initial))
    return std::nullopt;
  std::optional<Model> restricted;
  if (request.policy) restricted = restrict_to_policy(comm, subject, *request.policy);
  const Model& model = restricted ? *restricted : subject.model;
  if (request.goal) return solve_reach(comm, model, request, hooks, start.unfinished);
  return solve_around_dead_ends(comm, model, restricted ? model.payoff : subject.payoffs, request,
                                hooks, start);
}

// The total is that of the embedded chain, whose steps do not depend on the fastest rate.
Model by_jumps(const Subject& subject) {
  Model jumps = embedded_chain(subject.model, subject.uniform_rate);
  for (Index row = 0; row < jumps.rows(); ++row)
    jumps.payoff.push_back(until_jump(subject.payoffs[row], jumps.rewards[0][row]));
  jumps.rewards.clear();
  return jumps;
}

}  // namespace

bool rereads_model(const Request& request) { return request.problem.temperature > 0; }

void check_time(double uniform_rate, const Request& request) {
  if (request.goal) return;  // reaching a state does not depend on how long it takes
  if (uniform_rate == 0) {
    if (request.discount_rate == 0) return;
    throw InputError("model.discount_rate", "the model has probabilities, and not rates",
                     "use model.discount, or give a table a column 'rate'");
  }
  const Criterion criterion = request.problem.criterion;
  if (criterion != Criterion::average && criterion != Criterion::total &&
      request.discount_rate == 0) {
    throw InputError(
        "", "a model with rates needs a discount rate, or the average or the total criterion",
        R"(set model.discount_rate in place of model.discount, or model.criterion = )"
        R"("average" or "total")");
  }
  if (request.discount_rate > 0 && request.discount_rate < 16 * epsilon * uniform_rate) {
    throw InputError("model.discount_rate", "it is lost in rounding beside the model's rates",
                     R"(raise it, or set model.criterion = "average")");
  }
}

Solution solve_criterion(Comm& comm, const Subject& subject, const Optimizer& optimize,
                         const Request& request, const Hooks& hooks, Snapshot start) {
  if (needs_product(comm, subject.model, request)) {
    const auto solve_chain = [&](const Subject& chain, const Request& asked, const Hooks& own) {
      const auto evaluate = [&](const auto&... arguments) {
        return solve(comm, chain.model, arguments...);
      };
      return solve_criterion(comm, chain, evaluate, asked, own, {});
    };
    return solve_controlled(comm, subject, request, hooks, solve_chain);
  }
  for (double& value : start.table.values) value = std::isinf(value) ? 0 : value;  // of dead ends
  const bool is_finite = request.problem.criterion == Criterion::finite;
  if (request.problem.temperature > 0 && !is_finite) {
    return solve_with_shocks(subject, optimize, request, hooks, start);
  }
  if (subject.uniform_rate > 0 && request.problem.criterion == Criterion::total && !request.goal) {
    const Model jumps = by_jumps(subject);
    const auto of_jumps = [&](const auto&... arguments) {
      return solve(comm, jumps, arguments...);
    };
    return solve_criterion(comm, {jumps, jumps.payoff}, of_jumps, request, hooks, std::move(start));
  }
  if (auto solution = solve_by_graph(comm, subject, request, hooks, start))
    return std::move(*solution);
  if (request.stage_payoffs || (request.policy && request.policy->stages > 1))
    return solve_by_stages(comm, subject, request, hooks);
  if (request.terminal_values && start.iterations == 0) start.table = {1, *request.terminal_values};
  const Optimizer evaluate = [&](const auto&... arguments) {
    return solve(comm, restrict_to_policy(comm, subject, *request.policy), arguments...);
  };
  const Optimizer& chosen = request.policy ? evaluate : optimize;
  const Range block = subject.model.block();
  const Index last = subject.model.total_states - 1;
  Solution solution = subject.uniform_rate > 0
                          ? solve_in_continuous_time(comm, subject.uniform_rate, chosen, request,
                                                     hooks, std::move(start))
                          : chosen(request.problem, request.options, hooks, start);
  if (request.problem.criterion == Criterion::average && solution.table.stages > 0) {
    const double origin = value_at(comm, block, solution.table, request.initial.value_or(last));
    for (double& bias : solution.table.values) bias -= origin;
    if (request.initial) solution.gain = gain_at(comm, block, solution.table, *request.initial);
  }
  return solution;
}

}  // namespace dist::markov
