#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// Collective. Solves for the open states, one strongly connected component after another. Only own
// states' values need be set, and ghosts' are current afterwards. `levels` are the first states of
// the search's rounds, if there was one. Throws an Error with `not_converged` at the cap of sweeps.
void solve_equations(const Equations& equations, SolverContext& context,
                     std::span<const Index> levels = {});

}  // namespace dist::markov
