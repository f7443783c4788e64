#pragma once

#include "markov/model/rates.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov {

// Collective. For a Markov chain: makes `values` the mean reward of a step in the long run, or with
// rates that of a unit of time.
void solve_long_run(const Equations& equations, const std::optional<Rates>& rates,
                    SolverContext& context);

}  // namespace dist::markov
