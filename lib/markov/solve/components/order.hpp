#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// Collective. Solves the strongly connected components of the open states in topological order. The
// values may have further slots, which are solved.
void solve_components(const Equations& equations, SolverContext& context);

}  // namespace dist::markov
