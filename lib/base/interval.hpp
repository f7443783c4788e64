#pragma once

#include <algorithm>
#include <limits>

namespace dist {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

// The least and the greatest of some numbers; empty at first.
struct Interval {
  double low = infinity;
  double high = -infinity;

  void include(double x) {
    low = std::min(low, x);
    high = std::max(high, x);
  }
  double width() const { return high - low; }
  double middle() const { return low / 2 + high / 2; }
  double magnitude() const { return std::max(0.0 - low, high); }
  double nearest(double x) const { return std::min(std::max(x, low), high); }
};

inline Interval hull(Interval a, Interval b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

}  // namespace dist
