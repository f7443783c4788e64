#include "markov/logic/estimate.hpp"

#include <cmath>
#include <optional>

namespace dist::logic {
namespace {

constexpr long double unknown = Estimate::unknown;

// Also bounds the error of the number's logarithm.
long double relative_error(const Estimate& a) {
  if (a.error == 0) return 0;
  return a.error < std::abs(a.value) / 2 ? a.error / (std::abs(a.value) - a.error) : unknown;
}

long double carried_error(Op op, const Estimate& a, const Estimate& b, long double result) {
  switch (op) {
    case Op::multiply: return error_of_product(a, b);
    case Op::divide: return error_of_quotient(a, b, result);
    case Op::power: {
      if (a.value == 0 && a.error == 0 && b.has_sure_sign) return 0;
      long double in_log = (std::abs(b.value) + b.error) * relative_error(a);
      if (b.error != 0) in_log += b.error * std::abs(std::log(a.value));
      return in_log < 1 ? std::abs(result) * in_log * (1 + in_log) : unknown;
    }
    case Op::log: return relative_error(a);
    default: return a.error + b.error;
  }
}

// Whether the operands' signs settle that of the result.
bool keeps_sign(Op op, const Estimate& a, const Estimate& b) {
  if (!a.has_sure_sign || !b.has_sure_sign) return false;
  switch (op) {
    case Op::add: return a.value * b.value >= 0;
    case Op::subtract: return a.value * b.value <= 0;
    case Op::power: return a.value >= 0 || b.error == 0;
    default: return op != Op::log;
  }
}

// What overflows keeps its sign, outweighs an ordinary number, and has a tiny inverse.
std::optional<Estimate> with_overflow(Op op, const Estimate& a, const Estimate& b,
                                      long double result) {
  const auto is_huge = [](const Estimate& x) {
    return x.has_sure_sign && x.error == unknown && std::isinf(x.value);
  };
  const auto is_ordinary = [](const Estimate& x) {
    return std::abs(x.value) + x.error < 0x1p2000L;
  };
  const Estimate huge{std::copysign(unknown, result), unknown};
  if (op == Op::power && is_ordinary(a) && is_ordinary(b) && a.value > 0 && !std::isnan(result) &&
      carried_error(op, a, b, 1) < 1) {
    return huge;
  }
  const bool is_sum = op == Op::add || op == Op::subtract;
  if (is_sum && (is_huge(a) ? is_ordinary(b) : is_huge(b) && is_ordinary(a))) return huge;
  if (op != Op::divide || !is_ordinary(a) || !a.has_sure_sign || !is_huge(b)) return std::nullopt;
  return a.value == 0 ? Estimate{} : Estimate{std::copysign(Estimate::tiny, result), 0x1p-5000L};
}

}  // namespace

long double compute_natively(Op op, long double a, long double b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::power: return std::pow(a, b);
    default: return std::log(a);
  }
}

Estimate with_errors(Op op, const Estimate& a, const Estimate& b, long double result,
                     long double own_error) {
  if (!std::isfinite(a.value + b.value) || !(std::abs(result) < 1 / Estimate::tiny)) {
    // As in float64, 1/0 is infinite and 1/(1/0) is 0. But what overflows is unknown.
    const bool is_overflow = std::isfinite(a.value + b.value) && a.value != 0 && b.value != 0;
    const auto is_known = [](const Estimate& x) { return x.has_sure_sign && x.error < unknown; };
    if (std::isnan(result) && a.error + b.error == 0) return {result};
    if (const auto beyond = with_overflow(op, a, b, result)) return *beyond;
    if (is_overflow || !is_known(a) || !is_known(b)) return {result, unknown, false};
    return {result};
  }
  Estimate estimate{result, carried_error(op, a, b, result) + own_error};
  const bool has_underflowed = op == Op::power && a.value != 0;
  if (std::abs(result) < Estimate::tiny && (result != 0 || has_underflowed)) {
    estimate = {std::copysign(Estimate::tiny, result), estimate.error + 2 * Estimate::tiny};
  }
  estimate.has_sure_sign =
      estimate.error == 0 || std::abs(estimate.value) > estimate.error || keeps_sign(op, a, b);
  return estimate;
}

Estimate combine(Op op, const Estimate& a, const Estimate& b) {
  const long double result = compute_natively(op, a.value, b.value);
  // The library's pow and log may be off by more than half a unit.
  const int roundings = op == Op::power || op == Op::log ? 8 : 1;
  return with_errors(op, a, b, result, roundings * Estimate::roundoff * std::abs(result));
}

}  // namespace dist::logic
