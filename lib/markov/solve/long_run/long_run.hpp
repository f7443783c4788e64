#pragma once

#include "markov/solve/long_run/question.hpp"

namespace dist::markov {

// Collective. Makes `values` the best mean reward of a step in the long run, or with rates that of
// a unit of time. The policy earns the worse end of each.
void solve_long_run(const LongRun& question, SolverContext& context);

}  // namespace dist::markov
