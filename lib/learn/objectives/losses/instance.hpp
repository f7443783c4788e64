#pragma once

#include "learn/objectives/loss.hpp"

namespace dist::learn {

// log(1 + x) for x > -1, with the rounding of the sum put back. It is as good as std::log1p, which
// takes over twice as long.
inline double log_1_plus(double x) {
  const double sum = 1 + x;
  return std::log(sum) + (x - (sum - 1)) / sum;
}

template <class Type>
const Loss& loss_instance() {
  static const Type loss;
  return loss;
}

}  // namespace dist::learn
