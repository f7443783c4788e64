#include "markov/check/policy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "markov/model/subdomain.hpp"
#include "markov/solve/bellman/bellman.hpp"
#include "markov/solve/certificates/logit_rounding.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::markov {
namespace {

// The row of each of the policy's actions.
std::vector<Index> rows_of_policy(const Model& model, const GivenPolicy& policy) {
  if (std::ssize(policy.actions) != policy.stages * model.states()) {
    throw InputError("solver.policy", "the policy does not have one action for each state", "");
  }
  std::vector<Index> rows(policy.actions.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto state = static_cast<Index>(i % model.states());
    const Index action = policy.actions[i];
    const bool needs_none = action == no_action && model.rows_of(state).size() == 1;
    const std::optional<Index> row =
        needs_none ? model.first_row[state] : model.row_of(state, action);
    if (!row) refuse_action(policy, model.first_state + state, action);
    rows[i] = *row;
  }
  return rows;
}

void require_available(const Model& model, const GivenPolicy& policy, std::span<const Index> rows,
                       std::span<const double> payoffs, std::int64_t stage) {
  for (Index state = 0; state < model.states(); ++state) {
    if (std::isfinite(payoffs[rows[state]])) continue;
    const FaultSite at = policy.locate(model.first_state + state, model.action_of(rows[state]));
    throw InputError(
        at.where,
        fmt::format("the policy takes action {} in state {}, where it is unavailable at stage {}",
                    at.action, at.state, stage),
        "give each stage actions with a finite payoff");
  }
}

// The first of a state's best rows, and the state's value. Logit shocks overwrite its Q-values.
std::pair<Index, double> best_of(std::span<double> q_values, Indices rows, const Problem& problem) {
  const std::span<double> own = q_values.subspan(rows.first, rows.size());
  const bool maximizes = problem.objective == Sense::maximize;
  const auto best = maximizes ? std::ranges::max_element(own) : std::ranges::min_element(own);
  const Index row = rows.first + static_cast<Index>(best - own.begin());
  if (problem.temperature == 0) return {row, *best};
  return {row, choose_by_logit(own, maximizes ? problem.temperature : -problem.temperature)};
}

}  // namespace

void refuse_action(const GivenPolicy& policy, Index state, Index action) {
  const bool has_action = action != no_action;
  const FaultSite at = policy.locate(state, has_action ? std::optional{action} : std::nullopt);
  throw InputError(
      at.where,
      has_action ? fmt::format("the policy takes action {} in state {}, where it is unavailable",
                               at.action, at.state)
                 : fmt::format("the policy has no action for state {}", at.state),
      "give each state that has a choice one of its own actions");
}

Model restrict_to_policy(Comm& comm, const Subject& subject, const GivenPolicy& policy) {
  return agree(comm, [&] {
    const Model& model = subject.model;
    const std::vector<Index> rows = rows_of_policy(model, policy);
    if (model.implicit) return listed_rows(model.total_states, *model.implicit, rows);
    Model chain{.total_states = model.total_states, .first_state = model.first_state};
    for (const Index row : rows) {
      for (const Index k : model.transitions_of(row)) {
        chain.add_transition(model.next_state[k], model.probability[k]);
      }
      chain.end_row(model.action[row], subject.payoffs[row]);
      chain.end_state();
    }
    return chain;
  });
}

Solution solve_by_stages(Comm& comm, const Subject& subject, const Request& request,
                         const Hooks& hooks) {
  const Model& model = subject.model;
  const Problem& problem = request.problem;
  const std::vector<Index> rows = agree(comm, [&] {
    if (!request.policy) return std::vector<Index>();
    if (request.policy->stages == problem.horizon || request.policy->stages == 1)
      return rows_of_policy(model, *request.policy);
    throw InputError("solver.policy",
                     fmt::format("the policy has {} stages", request.policy->stages),
                     "give it one stage, or as many as the horizon of the finite criterion");
  });
  Group group(comm, hooks.poll);
  Subdomain block(group, subject.block());
  Bellman bellman(block, problem.discount);
  const LogitRounding rounding(block, group.max(relative_rounding(block)), problem.temperature);
  Solution solution{.table = {.stages = problem.horizon}, .method = Method::value_iteration};
  solution.table.values.reserve(problem.horizon * block.states());
  solution.table.actions.reserve(problem.horizon * block.states());
  std::vector<double> slots(block.slots.count, 0.0);
  const std::span values = std::span{slots}.subspan(block.slots.first_own, block.states());
  if (request.terminal_values) std::ranges::copy(*request.terminal_values, values.begin());
  std::vector<double> payoffs;
  double magnitude = problem.terminal_magnitude.value_or(0);
  double error = 0;
  double largest = 0;
  for (; solution.iterations < problem.horizon; ++solution.iterations) {
    if (group.poll() == Demand::checkpoint_and_stop) {
      return {.stop = Stop::interrupted, .error_bound = infinity};
    }
    const std::span<const Index> given =
        rows.empty()
            ? std::span<const Index>()
            : std::span(rows).subspan(solution.iterations % request.policy->stages * values.size(),
                                      values.size());
    if (request.stage_payoffs) {
      const std::int64_t stage = problem.horizon - 1 - solution.iterations;
      agree(comm, [&] {
        payoffs = request.stage_payoffs(stage);
        if (request.policy) require_available(model, *request.policy, given, payoffs, stage);
      });
      block.cost = payoffs;
    }
    block.layout->share(slots);
    const std::span<double> q_values = bellman.q_values(slots);
    double size = 0;
    for (const Index state : block.all_states()) {
      const auto [row, value] = request.policy ? std::pair(given[state], q_values[given[state]])
                                               : best_of(q_values, block.rows_of(state), problem);
      values[state] = value;
      size = std::max(size, std::isnan(value) ? infinity : std::abs(value));
      solution.table.values.push_back(value);
      solution.table.actions.push_back(model.action_of(row));
    }
    size = group.max(size);
    error = problem.discount * error + rounding.of(size + std::exchange(magnitude, size));
    solution.error_bound = std::max(solution.error_bound, error);
    largest = std::max(largest, size);
  }
  solution.target = request.options.absolute_tolerance.value_or(request.options.tolerance *
                                                                rounding.scale(largest));
  if (!std::isfinite(largest) || solution.error_bound > solution.target) {
    solution.stop = Stop::precision_limit;
  }
  return solution;
}

}  // namespace dist::markov
