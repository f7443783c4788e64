#include "markov/logic/precise.hpp"

#include <array>

#include "markov/logic/evaluate.hpp"
#include "markov/logic/exact.hpp"
#include "markov/model/model.hpp"

namespace dist::logic {
namespace {

struct InLongDouble {
  using Number = Estimate;

  static Estimate of_literal(const Expr& expr) { return expr.estimate; }
  static Estimate& estimate_of(Estimate& number) { return number; }
  // A term that is too wide for a table comes here in every state, so the usual case is inline.
  [[gnu::always_inline]] static Estimate apply(Op op, const Estimate& a, const Estimate& b) {
    long double value = 0, error = a.error + b.error;
    switch (op) {
      case Op::add: value = a.value + b.value; break;
      case Op::subtract: value = a.value - b.value; break;
      case Op::multiply: value = a.value * b.value, error = error_of_product(a, b); break;
      case Op::divide: value = a.value / b.value, error = error_of_quotient(a, b, value); break;
      case Op::log: return combine(Op::divide, combine(op, a, a), combine(op, b, b));
      default: break;
    }
    const long double size = std::abs(value);
    if (!(size > error + Estimate::tiny && size < 1 / Estimate::tiny)) return combine(op, a, b);
    return {value, error + Estimate::roundoff * size};
  }
};

struct InFractions {
  using Number = Exact;
  int precision;

  static Exact of_literal(const Expr& expr) { return *expr.exact; }
  static Estimate& estimate_of(Exact& number) { return number.estimate; }
  Exact apply(Op op, const Exact& a, const Exact& b) const {
    return op == Op::log ? logarithm(a, b, precision) : combine(op, a, b, precision);
  }
};

template <class Arithmetic, class Number>
Number extreme(const Arithmetic& in, Op op, Number a, Number b) {
  Number difference = in.apply(Op::subtract, a, b);
  const Estimate gap = in.estimate_of(difference), x = in.estimate_of(a), y = in.estimate_of(b);
  const bool takes_a =
      std::isnan(x.value) || (!std::isnan(y.value) && (gap.value < 0) == (op == Op::min));
  Number& result = takes_a ? a : b;
  if (!gap.has_sure_sign) {
    Estimate& estimate = in.estimate_of(result);
    estimate.error = x.error + y.error;
    estimate.has_sure_sign = std::abs(estimate.value) > estimate.error;
  }
  return std::move(result);
}

template <class Arithmetic, class Number = typename Arithmetic::Number>
Number compute_operator(const Arithmetic& in, const Expr& expr, const Word* state);

template <class Arithmetic, class Number = typename Arithmetic::Number>
[[gnu::always_inline]] inline Number compute(const Arithmetic& in, const Expr& expr,
                                             const Word* state) {
  if (expr.is_literal())
    return expr.exact && expr.type == Type::real ? in.of_literal(expr) : Number{expr.value};
  return expr.type == Type::real ? compute_operator(in, expr, state)
                                 : Number{evaluate(expr, state)};
}

template <class Arithmetic, class Number>
Number compute_operator(const Arithmetic& in, const Expr& expr, const Word* state) {
  const auto operand = [&](std::size_t k) { return compute(in, *expr.operands[k], state); };
  switch (expr.op) {
    case Op::negate: return in.apply(Op::subtract, Number{}, operand(0));
    case Op::choose: return operand(evaluate(*expr.operands[0], state) != 0 ? 1 : 2);
    case Op::subtract:
      // 1 - (1 - p) is p itself, however small.
      if (const Expr& right = *expr.operands[1];
          right.op == Op::subtract && right.type == Type::real) {
        const Number near =
            in.apply(Op::subtract, operand(0), compute(in, *right.operands[0], state));
        return in.apply(Op::add, near, compute(in, *right.operands[1], state));
      }
      break;
    default: break;
  }
  Number result = compute(in, *expr.operands[0], state);
  for (std::size_t k = 1; k < expr.operands.size(); ++k) {
    result = expr.op == Op::min || expr.op == Op::max
                 ? extreme(in, expr.op, std::move(result), operand(k))
                 : in.apply(expr.op, result, compute(in, *expr.operands[k], state));
  }
  return result;
}

template <class Arithmetic, class Number = typename Arithmetic::Number>
Number sum_in(const Arithmetic& in, std::span<const Share> shares, const Word* state) {
  Number sum;
  for (const Share& share : shares) {
    Number term = compute(in, *share.expr, state);
    if (share.divisor != 1) term = in.apply(Op::divide, term, Number{1.0L * share.divisor});
    sum = &share == shares.data() ? std::move(term) : in.apply(Op::add, sum, term);
  }
  return sum;
}

std::optional<double> settled(const Estimate& estimate) {
  const long double size = std::abs(estimate.value);
  if (!estimate.has_sure_sign) return std::nullopt;
  if (size > 0 && size + estimate.error <= markov::least_weight)
    return std::copysign(markov::least_weight, static_cast<double>(estimate.value));
  if (estimate.error == 0 || (std::isfinite(size) && estimate.error <= 0x1p-55L * size))
    return static_cast<double>(estimate.value) + 0.0;
  return std::nullopt;
}

Bounds enclosure(const Estimate& estimate) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (!(estimate.error < infinity)) return {-infinity, infinity};
  const auto end = [&](int way) {
    const long double x = estimate.value + 2 * way * estimate.error;
    const auto nearest = static_cast<double>(x);
    return way * (x - nearest) > 0 ? std::nextafter(nearest, way * infinity) : nearest + 0.0;
  };
  return {end(-1), end(1)};
}

Bounds enclose(const Expr& expr, const Word* state) {
  const Bounds quick = enclosure(compute(InLongDouble{}, expr, state));
  if (std::nextafter(quick.low, quick.high) == quick.high) return quick;
  const Exact exact = compute(InFractions{Exact::full_precision}, expr, state);
  return exact.is_rational() ? bounds_around(exact.fraction) : enclosure(exact.rounded());
}

ExprPtr literal_of(Exact exact, double value, const Position& at) {
  Expr node{.at = at, .type = Type::real, .value = value, .estimate = exact.rounded()};
  node.exact = std::make_shared<const Exact>(std::move(exact));
  return make(std::move(node));
}

}  // namespace

double sum_precisely(std::span<const Share> shares, const Word* state) {
  if (const auto sum = settled(sum_in(InLongDouble{}, shares, state))) return *sum;
  for (const int precision : {Exact::quick_precision, Exact::full_precision}) {
    if (const auto sum = settled(sum_in(InFractions{precision}, shares, state).rounded()))
      return *sum;
  }
  fail(shares[0].expr->at,
       "this number cannot be computed: its terms cancel to 400 digits, or it rests on the "
       "digits of one beyond 1e2400 or 1e-2400",
       "simplify it, or write 0 where it is 0");
}

Exact sum_exactly(std::span<const Share> shares, const Word* state) {
  return sum_in(InFractions{Exact::full_precision}, shares, state);
}

double evaluate_precisely(const Expr& expr, const Word* state) {
  if (const auto value = settled(compute(InLongDouble{}, expr, state))) return *value;
  return sum_precisely(std::array{Share{&expr}}, state);
}

double lower_bound_of(const Expr& expr, const Word* state) { return enclose(expr, state).low; }
double upper_bound_of(const Expr& expr, const Word* state) { return enclose(expr, state).high; }

ExprPtr folded(const Expr& expr, Type type, const Position& at) {
  const double value = evaluate(expr, nullptr);
  if (expr.type != Type::real) return literal(type, value, at);
  return literal_of(sum_exactly(std::array{Share{&expr}}, nullptr), value, at);
}

ExprPtr real_literal(std::string_view text, double value, const Position& at) {
  return literal_of(Exact::parse(text), value, at);
}

}  // namespace dist::logic
