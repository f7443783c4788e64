#pragma once

#include "markov/solve/transient/curve.hpp"
#include "markov/solve/transient/timed_equations.hpp"

namespace dist::markov {

// Collective. Replaces the values by those after that time.
void let_time_pass(const TimedEquations& timed, double time, SolverContext& context);
// Collective. Fills the curve instead, whose lengths must be above 0.
void follow_in_time(const TimedEquations& timed, Curve& curve, SolverContext& context);

// For each row of the equations.
std::vector<double> rewards_until_jump(const Equations& equations, const Rates& rates);

}  // namespace dist::markov
