#pragma once

#include "learn/objectives/loss.hpp"

namespace dist::learn {

// log(1 + x) for x > -1, with the rounding of the sum put back. It is as good as std::log1p, which
// takes over twice as long.
inline double log_1_plus(double x) {
  const double sum = 1 + x;
  return std::log(sum) + (x - (sum - 1)) / sum;
}

// exp(x) - 1. std::expm1 is slower, and needed only near 0.
inline double exp_less_1(double x) { return std::abs(x) < 0.25 ? std::expm1(x) : std::exp(x) - 1; }

// (1 + x) log(1 + x) - x for x >= -1, the conjugate of exp(u) - 1 - u.
inline double entropy_from_1(double x) { return x > -1 ? (1 + x) * log_1_plus(x) - x : 1; }

template <class Type>
const Loss& loss_instance() {
  static const Type loss;
  return loss;
}

}  // namespace dist::learn
