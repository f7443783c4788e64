#pragma once

#include "base/bounds.hpp"
#include "markov/logic/expr.hpp"

// The operators over intervals. A result holds the real value, and so also its float64.

namespace dist::logic {

// A truth value is 0 or 1, and this if the bounds on what it rests on cannot decide it.
inline constexpr Bounds undecided{0, 1};
// A number of which nothing is known, not even that it is no NaN.
inline constexpr Bounds anything{-std::numeric_limits<double>::infinity(),
                                 std::numeric_limits<double>::infinity()};

// An operator that needs both its operands. A unary one is given its operand twice.
Bounds apply(const Expr& expr, Bounds a, Bounds b);

// One operator, with operand(k) for the bounds of its k-th operand. It reads only those it needs.
template <class Operand>
Bounds enclose_operator(const Expr& expr, const Operand& operand) {
  const std::size_t count = expr.operands.size();
  if (expr.op == Op::all || expr.op == Op::any) {
    const Bounds decisive = exactly(expr.op == Op::any ? 1 : 0);
    Bounds result = exactly(1 - decisive.low);
    for (std::size_t k = 0; k < count; ++k) {
      const Bounds next = operand(k);
      if (next == decisive) return decisive;
      if (next == undecided) result = undecided;
    }
    return result;
  }
  Bounds result = operand(0);
  if (expr.op == Op::implies || expr.op == Op::choose) {
    const auto otherwise = [&] { return expr.op == Op::choose ? operand(2) : exactly(1); };
    if (result == undecided) return hull(operand(1), otherwise());
    return result.low != 0 ? operand(1) : otherwise();
  }
  if (count == 1) return apply(expr, result, result);
  for (std::size_t k = 1; k < count; ++k) result = apply(expr, result, operand(k));
  return result;
}

}  // namespace dist::logic
