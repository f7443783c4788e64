#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// Collective. For a Markov chain: makes `values` the mean reward of a step in the long run.
void solve_long_run(const Equations& equations, SolverContext& context);

}  // namespace dist::markov
