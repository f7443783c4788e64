#pragma once

#include "markov/model/rates.hpp"
#include "markov/solve/equations.hpp"
#include "markov/solve/transient/curve.hpp"

namespace dist::markov {

// A ctmc in which some states hold their values. After a time, any other has the expected value of
// the state that it is in by then, and the rewards until then.
struct TimedEquations {
  const Equations& equations;  // of the embedded chain, with rewards for a unit of time
  const Rates& rates;
  std::span<const std::uint8_t> is_held;  // may be empty
  std::span<const Word> variables;        // of the states, which are sorted by them
  int words = 0;
};

// Collective. Replaces the values by those after that time.
void let_time_pass(const TimedEquations& timed, double time, SolverContext& context);
// Collective. Fills the curve instead, whose lengths must be above 0.
void follow_in_time(const TimedEquations& timed, Curve& curve, SolverContext& context);

// For each row of the equations.
std::vector<double> rewards_until_jump(const Equations& equations, const Rates& rates);

}  // namespace dist::markov
