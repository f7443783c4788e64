#include "markov/logic/evaluate.hpp"

#include <fmt/core.h>

#include <cmath>
#include <stdexcept>

namespace dist::logic {
namespace {

double checked(const Expr& expr, double result) {
  if (expr.type != Type::integer || std::abs(result) < 0x1p53) return result + 0.0;  // never -0
  fail(expr.at, fmt::format("the result {:g} is no integer below 2^53", result),
       "keep the operands smaller, or make one of them real, as in 2.0");
}

double power_of(const Expr& expr, double base, double exponent) {
  if (expr.type == Type::integer && exponent < 0) {
    fail(expr.at, fmt::format("an integer's power has the negative exponent {}", exponent),
         "make the base real, as in pow(2.0, -1)");
  }
  return std::isnan(exponent) ? exponent : std::pow(base, exponent);
}

double modulo(const Expr& expr, double number, double modulus) {
  if (modulus <= 0) {
    fail(expr.at, fmt::format("mod divides by {}", modulus), "keep its second operand above 0");
  }
  const std::int64_t rest = static_cast<std::int64_t>(number) % static_cast<std::int64_t>(modulus);
  return static_cast<double>(rest) + (rest < 0 ? modulus : 0);
}

}  // namespace

double apply(const Expr& expr, double a, double b) {
  switch (expr.op) {
    case Op::negate: return 0 - a;
    case Op::add: return checked(expr, a + b);
    case Op::subtract: return checked(expr, a - b);
    case Op::multiply: return checked(expr, a * b);
    case Op::divide: return a / b;
    case Op::power: return checked(expr, power_of(expr, a, b));
    case Op::min: return std::isnan(b) ? b : std::min(a, b);
    case Op::max: return std::isnan(b) ? b : std::max(a, b);
    case Op::floor: return checked(expr, std::floor(a));
    case Op::ceil: return checked(expr, std::ceil(a));
    case Op::round: return checked(expr, a - std::floor(a) < 0.5 ? std::floor(a) : std::ceil(a));
    case Op::mod: return modulo(expr, a, b);
    case Op::log: return std::log(a) / std::log(b);
    case Op::iff:
    case Op::equal: return static_cast<double>(a == b);
    case Op::unequal: return static_cast<double>(a != b);
    case Op::less: return static_cast<double>(a < b);
    case Op::at_most: return static_cast<double>(a <= b);
    case Op::greater: return static_cast<double>(a > b);
    case Op::at_least: return static_cast<double>(a >= b);
    case Op::logical_not: return 1 - a;
    default: throw std::logic_error("this operator has no value in a single state");
  }
}

double evaluate(const Expr& expr, const Word* state) {
  return evaluate_operator(expr, state,
                           [&](std::size_t k) { return evaluate(*expr.operands[k], state); });
}

}  // namespace dist::logic
