#include "markov/logic/exact.hpp"

#include <mpfr.h>

#include <charconv>
#include <cmath>
#include <optional>

namespace dist::logic {
namespace {

// Constants that square each other would otherwise double their digits without end.
constexpr std::size_t most_fraction_bits = 1 << 15;

class Float {
 public:
  explicit Float(int precision) { mpfr_init2(number_, precision); }
  Float(const mpq_class& fraction, int precision, mpfr_rnd_t way = MPFR_RNDN) : Float(precision) {
    is_rounded = mpfr_set_q(number_, fraction.get_mpq_t(), way) != 0;
  }
  Float(const Float&) = delete;
  Float& operator=(const Float&) = delete;
  ~Float() { mpfr_clear(number_); }

  mpfr_ptr get() { return number_; }
  long double nearest() const { return mpfr_get_ld(number_, MPFR_RNDN); }
  mpq_class fraction() const {
    mpq_class result;
    mpfr_get_q(result.get_mpq_t(), number_);
    return result;
  }

  bool is_rounded = false;

 private:
  mpfr_t number_;
};

std::size_t bits_of(const mpq_class& x) {
  return mpz_sizeinbase(x.get_num_mpz_t(), 2) + mpz_sizeinbase(x.get_den_mpz_t(), 2);
}

long double size_of(const mpq_class& x) {
  long above = 0, below = 0;
  const double ratio =
      mpz_get_d_2exp(&above, x.get_num_mpz_t()) / mpz_get_d_2exp(&below, x.get_den_mpz_t());
  return std::scalbln(static_cast<long double>(ratio), above - below);
}

// Empty if the power is irrational, or too long.
std::optional<mpq_class> rational_power(const mpq_class& base, const mpq_class& exponent,
                                        std::size_t most_bits) {
  if (abs(exponent.get_num()) * bits_of(base) > most_bits || exponent.get_den() > most_bits ||
      (base < 0 && exponent.get_den() != 1)) {
    return std::nullopt;
  }
  mpq_class result = base;
  for (mpz_ptr part : {result.get_num_mpz_t(), result.get_den_mpz_t()}) {
    if (mpz_root(part, part, exponent.get_den().get_ui()) == 0) return std::nullopt;
    mpz_pow_ui(part, part, exponent.get_num().get_ui());
  }
  if (exponent < 0) result = 1 / result;
  return result;
}

struct Rounded {
  mpq_class fraction;
  long double size, error = 0;
};

Rounded unrounded(mpq_class fraction) {
  const long double size = size_of(fraction);
  return {std::move(fraction), size};
}

// A rounded number ends in an extra 1, so that it never equals a short one such as 1 itself.
Rounded rounded(Float& number, int precision) {
  const long double size = number.nearest();
  if (!(std::abs(size) >= Estimate::tiny && std::abs(size) < 1 / Estimate::tiny)) return {0, size};
  if (!number.is_rounded) return {number.fraction(), size};
  mpfr_prec_round(number.get(), precision + 1, MPFR_RNDN);
  mpfr_nextabove(number.get());
  return {number.fraction(), size, std::scalbln(std::abs(size), 2 - precision)};
}

Rounded power_or_log(Op op, const Exact& a, const Exact& b, int precision) {
  if (op == Op::power) {
    if (auto power = rational_power(a.fraction, b.fraction, 8 * precision))
      return unrounded(std::move(*power));
  }
  Float x(a.fraction, precision), y(b.fraction, precision), result(precision);
  const int direction = op == Op::power ? mpfr_pow(result.get(), x.get(), y.get(), MPFR_RNDN)
                                        : mpfr_log(result.get(), x.get(), MPFR_RNDN);
  result.is_rounded = direction != 0 || x.is_rounded || y.is_rounded;
  Rounded answer = rounded(result, precision);
  const auto as_used = [&](const Float& operand) {
    const long double size = operand.nearest();
    return Estimate{size, operand.is_rounded ? std::scalbln(std::abs(size), 1 - precision) : 0};
  };
  answer.error = with_errors(op, as_used(x), as_used(y), answer.size, answer.error).error;
  return answer;
}

Rounded compute_fraction(Op op, const Exact& a, const Exact& b, int precision) {
  const long double x = a.estimate.value, y = b.estimate.value;
  const bool is_special = !std::isfinite(x + y) || (op == Op::divide && y == 0) ||
                          (op == Op::power && x == 0) || (op == Op::log && x <= 0);
  if (is_special) {
    const long double result = compute_natively(op, x, y);
    return {Exact(result).fraction, result};
  }
  mpq_class result;
  switch (op) {
    case Op::add: result = a.fraction + b.fraction; break;
    case Op::subtract: result = a.fraction - b.fraction; break;
    case Op::multiply: result = a.fraction * b.fraction; break;
    case Op::divide: result = a.fraction / b.fraction; break;
    default: return power_or_log(op, a, b, precision);
  }
  if (bits_of(result) <= most_fraction_bits) return unrounded(std::move(result));
  Float shorter(result, precision);
  return rounded(shorter, precision);
}

}  // namespace

Exact::Exact(long double value) : estimate{value} {
  if (!std::isfinite(value)) return;
  if (const auto narrow = static_cast<double>(value); narrow == value) {
    fraction = narrow;
    return;
  }
  Float number(std::numeric_limits<long double>::digits);
  mpfr_set_ld(number.get(), value, MPFR_RNDN);
  fraction = number.fraction();
}

Exact Exact::parse(std::string_view text) {
  const std::size_t mark = std::min(text.find_first_of("eE"), text.size());
  std::string digits(text.substr(0, mark));
  long exponent = 0;
  if (mark < text.size()) {
    const std::size_t start = mark + (text[mark + 1] == '+' ? 2 : 1);
    std::from_chars(text.data() + start, text.data() + text.size(), exponent);
  }
  if (const std::size_t point = digits.find('.'); point != digits.npos) {
    digits.erase(point, 1);
    exponent -= static_cast<long>(digits.size() - point);
  }
  Exact number;
  number.fraction = mpz_class(digits, 10);
  if (number.fraction == 0) return number;
  number.fraction *= rational_power(10, exponent, std::numeric_limits<long>::max()).value();
  number.estimate.value = size_of(number.fraction);
  return number;
}

bool Exact::is_rational() const { return estimate.error == 0 && std::isfinite(estimate.value); }

Estimate Exact::rounded() const {
  if (fraction == 0) return estimate;
  const Float number(fraction, std::numeric_limits<long double>::digits);
  const long double value = number.nearest();
  const long double error = number.is_rounded ? Estimate::roundoff * std::abs(value) : 0;
  return {value, estimate.error + error, estimate.has_sure_sign};
}

Exact combine(Op op, const Exact& a, const Exact& b, int precision) {
  Rounded result = compute_fraction(op, a, b, precision);
  const Estimate estimate = with_errors(op, a.estimate, b.estimate, result.size, result.error);
  Exact number;
  // At full precision, rounded numbers that cancel are one number, as in 1 - p - (1 - p).
  const bool has_cancelled = estimate.value == 0 && precision == Exact::full_precision &&
                             estimate.error < 0x1p-1200L * std::abs(a.estimate.value);
  if (has_cancelled) return number;
  number.estimate = estimate;
  number.fraction = std::abs(estimate.value) == Estimate::tiny ? Exact(estimate.value).fraction
                                                               : std::move(result.fraction);
  if (!(std::abs(estimate.value) < 1 / Estimate::tiny)) {
    number.fraction = 0;
    number.estimate.value *= std::numeric_limits<long double>::infinity();
  }
  return number;
}

Exact logarithm(const Exact& a, const Exact& base, int precision) {
  Exact quotient = combine(Op::divide, combine(Op::log, a, a, precision),
                           combine(Op::log, base, base, precision), precision);
  if (!a.is_rational() || !base.is_rational() || base.fraction <= 0 ||
      !std::isfinite(quotient.estimate.value)) {
    return quotient;
  }
  // It may be rational, as log(8, 4) is.
  constexpr long denominators = 720'720;  // a multiple of 1 to 16
  const Exact guess = combine(Op::divide, Exact(std::round(quotient.estimate.value * denominators)),
                              Exact(denominators), precision);
  return rational_power(base.fraction, guess.fraction, most_fraction_bits) == a.fraction ? guess
                                                                                         : quotient;
}

Bounds bounds_around(const mpq_class& fraction) {
  const auto towards = [&](mpfr_rnd_t way) {
    return mpfr_get_d(Float(fraction, std::numeric_limits<double>::digits, way).get(), way) + 0.0;
  };
  return {towards(MPFR_RNDD), towards(MPFR_RNDU)};
}

}  // namespace dist::logic
