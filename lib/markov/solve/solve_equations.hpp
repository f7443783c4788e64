#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// Collective. Solves for the open states, one strongly connected component after another. Only own
// states' values need be set, and ghosts' are current afterwards.
// Throws an Error with `not_converged` at the cap of sweeps.
void solve_equations(const Equations& equations, SolverContext& context);

}  // namespace dist::markov
