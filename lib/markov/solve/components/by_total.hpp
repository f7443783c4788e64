#pragma once

#include "markov/solve/components/component.hpp"

namespace dist::markov {

// Collective. Solves a component's open states as a model under the total criterion, whose methods
// are the fastest on large ones. Returns whether that has given bounds and a policy. Those are all
// equally wide, so a value far below the greatest has few digits.
bool solve_as_total(const Component& component, std::span<const Index> open_states,
                    const Objective& objective, SolverContext& context,
                    ComponentSolution& solution);

}  // namespace dist::markov
