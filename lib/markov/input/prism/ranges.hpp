#pragma once

#include <set>

#include "markov/input/prism/syntax.hpp"

// Constants that are given as A:B or A:STEP:B.

namespace dist::prism {

// Of one range, and of the answers that all of them ask for.
inline constexpr std::int64_t max_range_values = 100'000;

struct RangeValue {
  std::string text;  // spells it exactly
  double number = 0;
};

bool is_range(std::string_view text);
// From A up to B, which is included if a step meets it exactly.
std::vector<RangeValue> range_values(const std::string& name, const std::string& text);

// The names on which the states, transitions and rewards depend, directly or through definitions.
std::set<std::string> names_used(const ModelSyntax& model);

}  // namespace dist::prism
