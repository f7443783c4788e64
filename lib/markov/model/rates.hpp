#pragma once

#include <cmath>
#include <span>

#include "markov/model/model.hpp"
#include "markov/model/variables.hpp"

namespace dist::markov {

// What makes an embedded chain one in continuous time.
struct Rates {
  // For each row: the sum of its rates. It may be 0 if the row only stays put.
  std::span<const double> exit;
  int roundings = 0;  // of a rate, besides those that a probability has
  Field widest;       // the variable with the most values, along which rates tend to repeat
};

// Rates, times and their rewards must be, so that no product or quotient of three leaves float64.
inline bool is_moderate(double value) {
  return value == 0 || (1e-100 <= std::abs(value) && std::abs(value) <= 1e100);
}

// What a payoff for a unit of time comes to until the next jump. Without one, only its sign counts.
inline double until_jump(double payoff, double exit_rate) {
  return exit_rate > 0 ? payoff / exit_rate : payoff;
}

// The jumps of a uniformised model, with the rows' exit rates as rewards[0] and no payoffs.
Model embedded_chain(const Model& uniformised, double uniform_rate);

}  // namespace dist::markov
