#pragma once

#include "markov/solve/long_run/classes.hpp"
#include "markov/solve/long_run/question.hpp"

// Two proofs for the closed classes of a chain without negative rewards. Neither subtracts, so both
// keep the digits of a rare event. Both are collective.

namespace dist::markov {

// For one class that mixes fast. Returns whether its gain is then accurate enough.
bool narrow_by_increments(const LongRun& question, std::span<const Index> states,
                          double most_sweeps, SolverContext& context, Bounds& gain);

// For the classes of all these states at once: a gain is the reward of a return to one state,
// divided by the return's length. It overwrites the values of the equations.
void narrow_by_returns(const LongRun& question, const Classes& classes,
                       std::span<const Index> states, SolverContext& context,
                       std::vector<Bounds>& gains);

}  // namespace dist::markov
