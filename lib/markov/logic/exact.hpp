#pragma once

#include <gmpxx.h>

#include <string_view>
#include <vector>

#include "base/bounds.hpp"
#include "markov/logic/estimate.hpp"
#include "markov/model/variables.hpp"

namespace dist::logic {

// A real number as a fraction. That is the number itself, unless it is irrational or has very many
// digits. Then it is rounded to a precision that the caller gives, in bits.
struct Exact {
  static constexpr int quick_precision = 192;
  static constexpr int full_precision = 1400;  // resolves whatever float64 can hold beside 1

  mpq_class fraction;  // 0 for an infinity or a NaN
  Estimate estimate;   // its error is that of the fraction, and its value only near it

  Exact() = default;
  explicit Exact(long double value);
  // From a decimal number, such as 1.5e-3.
  static Exact parse(std::string_view text);

  bool is_rational() const;
  // The nearest long double, and how far that may be from the number.
  Estimate rounded() const;
};

// A state's choice, with its numbers as they were typed.
struct ExactChoice {
  struct Outcome {
    std::vector<markov::Word> state;
    mpq_class probability;
  };

  std::vector<Outcome> outcomes;  // a state may repeat
  mpq_class reward;               // of the whole stay
  mpq_class duration = 1;         // of the stay, in the mean
};

// As for an Estimate.
Exact combine(Op op, const Exact& a, const Exact& b, int precision);
Exact logarithm(const Exact& a, const Exact& base, int precision);

// The nearest float64 on either side.
Bounds bounds_around(const mpq_class& fraction);

}  // namespace dist::logic
