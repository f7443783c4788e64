#include "markov/logic/intervals.hpp"

#include <cmath>

#include "markov/logic/evaluate.hpp"

namespace dist::logic {
namespace {

bool holds(Bounds range, double value) { return range.low <= value && value <= range.high; }

// Whether the extremes lie at the corners.
bool is_monotone(Op op, Bounds a, Bounds b) {
  switch (op) {
    case Op::divide: return !holds(b, 0);
    case Op::power: return a.low >= 0 || (a.high < 0 && b.low == b.high);
    case Op::log: return !holds(b, 1);
    default: return true;
  }
}

// Whether `result` is the real value of the operator, and not a rounded one.
bool is_unrounded(const Expr& expr, double x, double y, double result) {
  if (expr.type != Type::real || std::isinf(x) || std::isinf(y)) return true;
  const bool is_normal = std::isfinite(result) && std::min(std::abs(x), std::abs(result)) > 1e-290;
  switch (expr.op) {
    case Op::add: return result - x == y && result - y == x;
    case Op::subtract: return x - result == y && result + y == x;
    case Op::multiply: return x == 0 || y == 0 || (is_normal && std::fma(x, y, -result) == 0);
    case Op::divide: return x == 0 || y == 0 || (is_normal && std::fma(result, y, -x) == 0);
    case Op::power: return x == 0 || x == 1 || y == 0 || y == 1;
    case Op::log: return x == 0 || x == 1 || y == 0 || y == 1 || x == y;
    default: return true;
  }
}

Bounds at_corner(const Expr& expr, double x, double y) {
  const double value = apply(expr, x, y);
  if (std::isnan(value)) return anything;
  Bounds result = exactly(value);
  if (is_unrounded(expr, x, y, value)) return result;
  // The library's pow and log may be off by more than half a unit.
  const int units = expr.op == Op::power || expr.op == Op::log ? 4 : 1;
  for (int unit = 0; unit < units; ++unit) {
    result = {std::nextafter(result.low, anything.low), std::nextafter(result.high, anything.high)};
  }
  return result;
}

}  // namespace

Bounds apply(const Expr& expr, Bounds a, Bounds b) {
  if (a.low == a.high && b.low == b.high) return at_corner(expr, a.low, b.low);
  if (a == anything || b == anything) return expr.type == Type::boolean ? undecided : anything;
  if (expr.op == Op::equal || expr.op == Op::iff || expr.op == Op::unequal) {
    return a.high < b.low || b.high < a.low ? exactly(expr.op == Op::unequal ? 1 : 0) : undecided;
  }
  if (expr.op == Op::mod) {
    const bool wraps = b.low != b.high || std::floor(a.low / b.low) != std::floor(a.high / b.low);
    if (wraps) return b.low > 0 ? Bounds{0, b.high - 1} : anything;
  }
  const bool is_unbounded = std::isinf(a.width()) || std::isinf(b.width());
  if (!is_monotone(expr.op, a, b) || (is_unbounded && expr.type == Type::integer)) return anything;
  return hull(hull(at_corner(expr, a.low, b.low), at_corner(expr, a.low, b.high)),
              hull(at_corner(expr, a.high, b.low), at_corner(expr, a.high, b.high)));
}

}  // namespace dist::logic
