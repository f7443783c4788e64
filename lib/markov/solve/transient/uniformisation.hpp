#pragma once

#include "markov/solve/transient/diagonals.hpp"

namespace dist::markov {

// Collective. Takes the steps one by one, until those that are left cannot matter. Gives nothing
// if that takes more than `most_steps`. The equations are those of the chain, for a checkpoint.
std::optional<PassageResult> pass_by_steps(const Equations& equations, const LiveChain& chain,
                                           const Diagonals& step, const Passage& passage,
                                           double most_steps, SolverContext& context);

// Collective. The relative error that each such step adds.
double rounding_of_a_step(const LiveChain& chain);

}  // namespace dist::markov
