#pragma once

#include "markov/solve/components/component.hpp"

namespace dist::markov {

// Collective. Gives bounds and a row to the states that are still open. Their values must be
// positive and finite, and no policy may stay among them for free. When rewards are minimised, the
// solution must hold a policy that leaves for certain.
void iterate(const Component& component, const Objective& objective, SolverContext& context,
             ComponentSolution& solution);

}  // namespace dist::markov
