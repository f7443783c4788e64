#pragma once

#include "markov/check/attractor.hpp"
#include "markov/check/component.hpp"

namespace dist::check {

// Collective. Gives bounds and a row to the states that are still open. Their values must be
// positive and finite, and no policy may stay among them for free. When rewards are minimised, the
// solution must hold a policy that leaves for certain.
void iterate(Comm& comm, const Component& component, const Attractors& attractors, const Goal& goal,
             Effort& effort, ComponentSolution& solution);

}  // namespace dist::check
