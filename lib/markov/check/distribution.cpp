#include "markov/check/distribution.hpp"

#include "markov/check/q_values.hpp"
#include "markov/solve/linear/stationary.hpp"

namespace dist::markov {

Distribution long_run_distribution(Comm& comm, const Subject& subject, const Request& request,
                                   const Solution& solution, const Hooks& hooks) {
  constexpr double least_elimination_work = 3e8;
  const Range block = subject.model.block();
  std::vector<double> start(block.size(), request.initial ? 0 : 1.0 / subject.model.total_states);
  if (request.initial && block.contains(*request.initial))
    start[*request.initial - block.begin] = 1;

  const Thresholds& thresholds = request.options.thresholds;
  QValues q_values(comm, subject, request, solution);
  q_values.at_stage(0);
  q_values.block().group().listen(hooks.poll, thresholds.poll_period);
  try {
    linear::Stationary found =
        linear::stationary(q_values.block(), q_values.choice_probabilities(), std::move(start),
                           thresholds.linear, least_elimination_work);
    return {found.has_converged ? Stop::converged : Stop::precision_limit,
            std::move(found.probabilities), found.residual};
  } catch (const AgreedStop&) {
    return {.stop = Stop::interrupted};
  }
}

}  // namespace dist::markov
