#pragma once

#include <optional>
#include <span>

#include "learn/objectives/objective.hpp"

namespace dist::learn {

// A step of Newton's method that stays accurate where columns are nearly collinear, as the times at
// which something starts and ends are. Only the weights of the problem's block move, and not those
// that the l1 penalty holds at 0.
struct NewtonStep {
  Buffer<double> move;   // by slot, with the intercept of the centred columns
  double decrement = 0;  // Newton's, squared: twice what the step gains on a quadratic
  // The rows' slopes after the step, to first order. For columns of a large scale, the slopes at
  // the very best weights that float64 has prove nothing, and these still do.
  Buffer<double> duals;
};

// Collective. Takes a Hessian and a few passes. Empty if the problem has no block.
std::optional<NewtonStep> newton_step(const Setting& setting, Objective& objective,
                                      std::span<const double> weights);

}  // namespace dist::learn
