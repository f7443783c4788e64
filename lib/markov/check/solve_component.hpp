#pragma once

#include "markov/check/component.hpp"

namespace dist::check {

// Collective. Sweeps go through the states in their order, so successors should come first.
ComponentSolution solve_component(Comm& comm, const Component& component, const Goal& goal,
                                  Effort& effort);

}  // namespace dist::check
