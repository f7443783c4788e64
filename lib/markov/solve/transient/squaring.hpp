#pragma once

#include "markov/solve/transient/live_chain.hpp"

namespace dist::markov {

// Collective. Each rank squares the whole chain's matrix, so the work grows with the logarithm of
// the time, and the rounding with its square root.
PassageResult pass_by_squaring(const LiveChain& chain, const Passage& passage);

// Collective. In multiplications of float64.
double cost_of_squaring(const LiveChain& chain, const Passage& passage);

}  // namespace dist::markov
