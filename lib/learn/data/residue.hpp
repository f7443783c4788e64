#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace dist::learn {

// What a float lacks of a double: how many doubles lie from the one to the other. With it, 4 more
// bytes give back every bit, and the loops that can do with floats never read them.
using Residue = std::int32_t;

// No residue is this large, as a double has 29 more bits than a float.
inline constexpr Residue residue_limit = Residue{1} << 29;

// Whether a float and a residue can hold the value.
inline bool is_in_float_range(double value) {
  using Float = std::numeric_limits<float>;
  return value == 0 || (Float::min() <= std::abs(value) && std::abs(value) <= Float::max());
}

inline Residue residue_of(double value, float rounded) {
  return static_cast<Residue>(std::bit_cast<std::int64_t>(value) -
                              std::bit_cast<std::int64_t>(double{rounded}));
}

inline double with_residue(float rounded, Residue residue) {
  return std::bit_cast<double>(std::bit_cast<std::int64_t>(double{rounded}) + residue);
}

}  // namespace dist::learn
