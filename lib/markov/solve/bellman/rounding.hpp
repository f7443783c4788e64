#pragma once

#include <algorithm>
#include <bit>

#include "base/bounds.hpp"
#include "base/interval.hpp"

namespace dist::markov {

// The solvers keep these promises, so that the graph alone decides these cases: `high` is 0 exactly
// if the value is 0, a probability's `low` is 1 exactly if it is 1, and `low` is infinite exactly
// if the value is. So a lower end that would overflow stops at this.
inline constexpr double largest_low = 1e308;

// Marks a state that is still to be solved. Values are never negative.
inline constexpr Bounds open_value = exactly(-1);
inline bool is_open(Bounds value) { return value.low < 0; }

// Every step widens its result by this much, which covers whatever underflows.
inline constexpr double underflow = 1e-300;

// An open value may carry unproven ends, from which sweeps start.
inline Bounds open_with(Bounds guess) {
  const bool is_usable = guess.low >= 0 && guess.low < infinity && guess.high < infinity;
  return is_usable ? Bounds{-std::max(guess.low, underflow), guess.high} : open_value;
}
inline Bounds guess_in(Bounds open) {
  return open.high > 0 ? Bounds{-open.low, open.high} : exactly(0);
}

inline Pair pair_of(Bounds bounds) { return std::bit_cast<Pair>(bounds); }
inline Bounds bounds_of(Pair pair) { return std::bit_cast<Bounds>(pair); }
inline Pair lesser(Pair a, Pair b) { return a < b ? a : b; }
inline Pair greater(Pair a, Pair b) { return a > b ? a : b; }

// For values that are not negative. The lower end may become so.
inline Pair widened(Pair value, double relative) {
  return value * Pair{1 - relative, 1 + relative} + Pair{-underflow, underflow};
}

// A weighted mean of intervals. It lies between the least and the greatest of them, which keeps
// the mean of equal values exact.
class Mean {
 public:
  void add(double weight, Bounds value) {
    sum_ += weight * pair_of(value);
    least_ = lesser(least_, pair_of(value));
    most_ = greater(most_, pair_of(value));
  }
  bool has_open_value() const { return least_[0] < 0; }
  Pair result(double rounding) const {
    return lesser(greater(widened(sum_, rounding), least_), most_);
  }

 private:
  Pair sum_{0, 0};
  Pair least_{infinity, infinity};
  Pair most_{0, 0};
};

}  // namespace dist::markov
