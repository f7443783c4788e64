#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace dist::learn {

// No exposure is as large as exp(100). Such an offset is an exposure whose log was not taken.
inline bool is_possible_offset(double offset) { return std::abs(offset) <= 100; }

inline constexpr std::string_view impossible_offset = "the offset is not between -100 and 100";
inline constexpr std::string_view offset_remedy =
    "give the logarithm of the exposure, and remove rows whose exposure is 0";
inline constexpr std::string_view offsets_need_log_link =
    "only the losses poisson and gamma take an offset";

// For a row of an array.
inline void check_offset(double offset, std::int64_t row) {
  if (is_possible_offset(offset)) return;
  throw InputError("row " + std::to_string(row), impossible_offset, offset_remedy);
}

}  // namespace dist::learn
