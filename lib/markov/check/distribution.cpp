#include "markov/check/distribution.hpp"

#include "markov/check/policy.hpp"
#include "markov/check/q_values.hpp"
#include "markov/solve/long_run/stationary.hpp"

namespace dist::markov {

Distribution long_run_distribution(Comm& comm, const Subject& subject, const Request& request,
                                   const Solution& solution, const Hooks& hooks) {
  const Range block = subject.model.block();
  std::vector<double> start(block.size(), request.initial ? 0 : 1.0 / subject.model.total_states);
  if (request.initial && block.contains(*request.initial))
    start[*request.initial - block.begin] = 1;

  const Thresholds& thresholds = request.options.thresholds;
  const auto settle = [&](const Block& chain, std::span<const double> shares) {
    chain.group().listen(hooks.poll, thresholds.poll_period);
    return stationary(chain, shares, std::move(start), thresholds.linear);
  };
  const auto by_logit = [&] {
    QValues q_values(comm, subject, request, solution);
    q_values.at_stage(0);
    return settle(q_values.block(), q_values.choice_probabilities());
  };
  // This reads one row a state, of what may be thousands.
  const auto by_policy = [&] {
    const Model& model = subject.model;
    GivenPolicy policy{.actions = solution.table.actions};
    for (Index state = 0; state < model.states(); ++state) {
      Index& action = policy.actions[state];
      if (!model.row_of(state, action)) action = model.action_of(model.first_row[state]);  // a goal
    }
    Group group(comm);
    const Subdomain chain(group, restrict_to_policy(comm, subject, policy));
    return settle(chain, std::vector(chain.rows(), 1.0));
  };
  try {
    Stationary found = request.problem.temperature > 0 ? by_logit() : by_policy();
    return {found.has_converged ? Stop::converged : Stop::precision_limit,
            std::move(found.probabilities), found.residual};
  } catch (const AgreedStop&) {
    return {.stop = Stop::interrupted};
  }
}

}  // namespace dist::markov
