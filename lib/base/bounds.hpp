#pragma once

#include <algorithm>

namespace dist {

// An interval that holds an exact value.
struct alignas(16) Bounds {
  double low;
  double high;

  double width() const { return low == high ? 0 : high - low; }
  double middle() const { return low == high ? low : low / 2 + high / 2; }
  bool operator==(const Bounds&) const = default;
};

constexpr Bounds exactly(double value) { return {value, value}; }
inline Bounds hull(Bounds a, Bounds b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

// Two float64 in one vector register.
using Pair [[gnu::vector_size(16)]] = double;

}  // namespace dist
