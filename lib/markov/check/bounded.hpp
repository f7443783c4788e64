#pragma once

#include "markov/solve/equations.hpp"
#include "markov/solve/transient/curve.hpp"

namespace dist::markov {

// Collective. Replaces the values of the states that are not held by their backups, `count` times.
void take_steps(const Equations& equations, std::span<const std::uint8_t> is_held,
                std::int64_t count, SolverContext& context);
// Collective. Fills the curve instead, and spoils the values. They count as those after `taken`
// steps.
void follow_in_steps(const Equations& equations, std::span<const std::uint8_t> is_held,
                     std::int64_t taken, Curve& curve, SolverContext& context);

}  // namespace dist::markov
