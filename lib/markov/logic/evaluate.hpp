#pragma once

#include <algorithm>

#include "markov/logic/expr.hpp"

namespace dist::logic {

// These take an expression that needs no checker. They throw an
// InputError for what has no value, such as mod(1, 0).

// In float64, as guards and updates are.
double evaluate(const Expr& expr, const Word* state);

// An operator that needs both its operands, or its only one.
double apply(const Expr& expr, double a, double b);

// One operator, with operand(k) for the value of its k-th operand. It reads only those it needs.
template <class Operand>
double evaluate_operator(const Expr& expr, const Word* state, const Operand& operand) {
  const std::size_t count = expr.operands.size();
  switch (expr.op) {
    case Op::literal: return expr.value;
    case Op::variable: return expr.value + static_cast<double>(expr.field.of(state));
    case Op::all:
    case Op::any: {
      const double decisive = expr.op == Op::any ? 1 : 0;
      for (std::size_t k = 0; k < count; ++k) {
        if (operand(k) == decisive) return decisive;
      }
      return 1 - decisive;
    }
    case Op::implies: return operand(0) == 0 ? 1 : operand(1);
    case Op::choose: return operand(operand(0) != 0 ? 1 : 2);
    default: break;
  }
  double result = operand(0);
  if (count == 1) return apply(expr, result, result);
  for (std::size_t k = 1; k < count; ++k) result = apply(expr, result, operand(k));
  return result;
}

}  // namespace dist::logic
