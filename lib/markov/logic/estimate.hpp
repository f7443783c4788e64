#pragma once

#include <cmath>
#include <limits>

#include "markov/logic/op.hpp"

namespace dist::logic {

// A real number, to within `error`. An error that is infinite or NaN tells nothing.
struct Estimate {
  // Anything smaller is only known to be that small, and anything larger than its inverse is
  // unknown. The product of two numbers between those is still a long double.
  static constexpr long double tiny = 0x1p-8000L;
  static constexpr long double roundoff = std::numeric_limits<long double>::epsilon() / 2;
  static constexpr long double unknown = std::numeric_limits<long double>::infinity();

  long double value = 0;
  long double error = 0;
  bool has_sure_sign = true;  // the number is above, at or below 0 as `value` is
};

// What the operands' errors add to that of the result.
inline long double error_of_product(const Estimate& a, const Estimate& b) {
  return std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error;
}
inline long double error_of_quotient(const Estimate& a, const Estimate& b, long double result) {
  if (!(b.error < std::abs(b.value) / 2)) return Estimate::unknown;
  return (a.error + std::abs(result) * b.error) / (std::abs(b.value) - b.error);
}

// For a sum, difference, product, quotient or power. Op::log is the natural logarithm of `a`.
long double compute_natively(Op op, long double a, long double b);

// Describes `result`, which is within `own_error` of the operator applied to the two values.
Estimate with_errors(Op op, const Estimate& a, const Estimate& b, long double result,
                     long double own_error);

// The operator in long double.
Estimate combine(Op op, const Estimate& a, const Estimate& b);

}  // namespace dist::logic
