#pragma once

#include "markov/solve/components/component.hpp"

namespace dist::markov {

// Collective. Moves some open states that lead to no other open one, each to its rank in `ranks`,
// calls solve() on the equations that they form there, and brings the solution back.
void solve_gathered(const Equations& equations, std::span<const Index> states,
                    std::span<const int> ranks, const std::function<void(const Equations&)>& solve,
                    const SolverContext& context);

}  // namespace dist::markov
