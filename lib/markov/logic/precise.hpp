#pragma once

#include <cmath>
#include <span>

#include "markov/logic/expr.hpp"

// Probabilities, rewards and thresholds are the real numbers that their expressions spell, so
// 1 - 0.999 - 0.001 is 0. Long double with a running error bound settles nearly all of them, and
// fractions the rest. Conditions and integers within them are as evaluate() gives them.

namespace dist::logic {

// A term of a sum.
struct Share {
  const Expr* expr;
  int divisor = 1;
};

// The sum within 1.25 roundings, and 0 only if it is 0. What is nearer to 0 than
// markov::least_weight gets that size. Throws an InputError if 400 digits cannot settle it.
double sum_precisely(std::span<const Share> shares, const Word* state);
Exact sum_exactly(std::span<const Share> shares, const Word* state);
double evaluate_precisely(const Expr& expr, const Word* state);

// The nearest float64 at or below the value, and at or above it.
double lower_bound_of(const Expr& expr, const Word* state);
double upper_bound_of(const Expr& expr, const Word* state);

// The value of an expression that reads no state, as a literal of this type.
ExprPtr folded(const Expr& expr, Type type, const Position& at);
// A literal for a real number's token, whose float64 is `value`.
ExprPtr real_literal(std::string_view text, double value, const Position& at);

// Adds rewards in float64, and again by sum_precisely() if that may have lost digits.
class RewardSum {
 public:
  // `value` is what evaluate_precisely() gives.
  void add(const Expr& expr, double value) {
    sum_ += value;
    size_ += std::abs(value);
    shares_.push_back({&expr});
  }
  void divide(int count) {
    sum_ /= count;
    size_ /= count;
    for (Share& share : shares_) share.divisor = count;
  }
  // Within 16 roundings.
  double total(const Word* state) const {
    const auto roundings = static_cast<double>(shares_.size() + 2);
    const bool is_sound =
        roundings * size_ <= 16 * std::abs(sum_) && size_ > 1e-280 && size_ < 1e300;
    return is_sound || size_ == 0 ? sum_ : sum_precisely(shares_, state);
  }
  std::span<const Share> shares() const { return shares_; }
  void clear() {
    sum_ = size_ = 0;
    shares_.clear();
  }

 private:
  double sum_ = 0, size_ = 0;
  std::vector<Share> shares_;
};

}  // namespace dist::logic
