#include "markov/check/policy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "markov/model/subdomain.hpp"
#include "markov/solve/bellman/bellman.hpp"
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
    if (const std::optional<Index> row = model.row_of(state, action)) {
      rows[i] = *row;
      continue;
    }
    const bool has_action = action != no_action;
    const FaultSite at =
        policy.locate(model.first_state + state, has_action ? std::optional{action} : std::nullopt);
    throw InputError(
        at.where,
        has_action ? fmt::format("the policy takes action {} in state {}, where it is unavailable",
                                 at.action, at.state)
                   : fmt::format("the policy has no action for state {}", at.state),
        "give each state that is not terminal one of its own actions");
  }
  return rows;
}

}  // namespace

Model restrict_to_policy(Comm& comm, const Subject& subject, const GivenPolicy& policy) {
  return agree(comm, [&] {
    const Model& model = subject.model;
    Model chain{.total_states = model.total_states, .first_state = model.first_state};
    for (const Index row : rows_of_policy(model, policy)) {
      for (const Index k : model.transitions_of(row)) {
        chain.add_transition(model.next_state[k], model.probability[k]);
      }
      chain.end_row(model.action[row], subject.payoffs[row]);
      chain.end_state();
    }
    return chain;
  });
}

Solution evaluate_stages(Comm& comm, const Subject& subject, const Request& request,
                         const Hooks& hooks) {
  const Model& model = subject.model;
  const Problem& problem = request.problem;
  const std::vector<Index> rows = agree(comm, [&] {
    if (request.policy->stages == problem.horizon) return rows_of_policy(model, *request.policy);
    throw InputError("solver.policy",
                     fmt::format("the policy has {} stages", request.policy->stages),
                     "give it one stage, or as many as the horizon of the finite criterion");
  });
  Group group(comm, hooks.poll);
  const Subdomain block(group, subject.block());
  Bellman bellman(block, problem.discount);
  const double rounding = group.max(relative_rounding(block));
  Solution solution{.table = {.stages = problem.horizon}, .method = Method::value_iteration};
  std::vector<double> slots(block.slots.count, 0.0);
  const std::span values = std::span{slots}.subspan(block.slots.first_own, block.states());
  double magnitude = 0;
  double error = 0;
  double largest = 0;
  for (auto row = rows.begin(); solution.iterations < problem.horizon; ++solution.iterations) {
    if (group.poll() == Demand::checkpoint_and_stop) {
      return {.stop = Stop::interrupted, .error_bound = infinity};
    }
    block.layout->share(slots);
    const std::span<const double> q_values = bellman.q_values(slots);
    double size = 0;
    for (double& value : values) {
      value = q_values[*row];
      size = std::max(size, std::abs(value));
      solution.table.values.push_back(value);
      solution.table.actions.push_back(model.action[*row++]);
    }
    size = group.max(size);
    error = problem.discount * error + rounding * (size + std::exchange(magnitude, size));
    solution.error_bound = std::max(solution.error_bound, error);
    largest = std::max(largest, size);
  }
  solution.target =
      request.options.absolute_tolerance.value_or(request.options.tolerance * largest);
  if (!std::isfinite(largest) || solution.error_bound > solution.target) {
    solution.stop = Stop::precision_limit;
  }
  return solution;
}

}  // namespace dist::markov
