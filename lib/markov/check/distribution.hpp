#pragma once

#include <vector>

#include "markov/check/request.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::markov {

struct Distribution {
  Stop stop = Stop::converged;
  std::vector<double> probabilities;  // of the block's states
  double residual = 0;                // the sum of |probabilities P - probabilities|
};

// Collective. The share of time that the solution's policy spends in each state in the long run,
// from the initial state, or else from a uniform start. The chain may be periodic, and may have
// several recurrent classes.
Distribution long_run_distribution(Comm& comm, const Subject& subject, const Request& request,
                                   const Solution& solution, const Hooks& hooks = {});

}  // namespace dist::markov
