#pragma once

#include "markov/model/subdomain.hpp"
#include "markov/solve/transient/timed_equations.hpp"

namespace dist::markov {

// The states whose values change with time, uniformised: the chain takes its steps at the times of
// a Poisson process. A step that is neither a move nor an escape stays put.
struct LiveChain {
  std::vector<Index> states;  // what they are called in the equations
  double uniform_rate;
  Subdomain moves;        // to other live states, with ghosts last
  Buffer<double> escape;  // the chance of a step to a state that is not live
  Buffer<Bounds> inflow;  // what a step brings: the values that it escapes to, and its reward
};

// Collective. For each state, whether it is live. The graph gives the values 0 and 1, which no time
// changes.
std::vector<bool> find_live_states(const TimedEquations& timed);

// Collective. The states are sorted by their variables, and last by `innermost`.
LiveChain live_chain(const TimedEquations& timed, const std::vector<bool>& is_live,
                     Field innermost);

// One vector's way through a live chain. With P for a step, the result at a time is the mean of
// P^N start, for a Poisson number N; or under `is_sum`, of the sum of P^k start for k < N.
struct Passage {
  std::span<const double> start;  // for each live state; none negative
  bool is_sum = false;
  std::span<const double> times;  // ascending
  std::span<const Index> wanted;  // live states
  double accuracy = 0;            // relative; what may be left out
};

// The wanted states' values at the first time, then at the second, and so on. They are true of a
// chain whose every move and escape is within `move_error` of the given one.
struct PassageResult {
  std::vector<Bounds> values;
  double move_error = 0;
};

}  // namespace dist::markov
