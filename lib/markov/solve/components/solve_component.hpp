#pragma once

#include "markov/graph/backward_search.hpp"
#include "markov/solve/components/component.hpp"

namespace dist::markov {

// Collective. Sweeps go through the states in their order, so successors should come first.
ComponentSolution solve_component(const Component& component, const BackwardSearch& search,
                                  const Objective& objective, SolverContext& context);

}  // namespace dist::markov
