#pragma once

#include "markov/solve/components/component.hpp"

namespace dist::markov {

// Collective. Solves the open states of a component without choices, if that seems to take at most
// `most_sweeps`. Otherwise it returns false, and leaves the values alone.
bool solve_by_increments(const Component& component, std::span<const Index> open_states,
                         double most_sweeps, SolverContext& context, std::span<Bounds> values);

}  // namespace dist::markov
