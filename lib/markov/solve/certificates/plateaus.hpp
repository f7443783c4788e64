#pragma once

#include <optional>

#include "markov/solve/components/component.hpp"

namespace dist::markov {

// On one rank. Bounds the best values of a component's open states, given those of
// a policy that is nearly optimal, whose safe ends must be proven. Gives nothing if it finds no
// plateau, or a far better policy.
//
// Where values are equal to many digits, as on a walk that is all but sure to end well, a policy
// can linger for exponentially many steps at no visible loss, and collect the margin that a proof
// adds to each step. So neighbours whose values are all but equal are merged into one state that
// has the rows of them all. That can only improve the values, and nothing lingers in it.
std::optional<std::vector<Bounds>> bound_over_plateaus(const Component& component,
                                                       std::span<const Index> open_states,
                                                       std::span<const Bounds> of_policy,
                                                       double margin, Objective objective,
                                                       SolverContext& context);

}  // namespace dist::markov
