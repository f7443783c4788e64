#pragma once

#include <string_view>

namespace dist::learn {

// The numbers that a loss takes as labels.
enum class LabelRange { any, from_0, above_0 };

constexpr bool is_within(LabelRange range, double label) {
  return range == LabelRange::any || label > 0 || (range == LabelRange::from_0 && label == 0);
}

// The cause and the remedy, for a label that is outside.
struct RangeFault {
  std::string_view cause;
  std::string_view remedy;
};
constexpr RangeFault fault_outside(LabelRange range) {
  if (range == LabelRange::from_0) {
    return {"the label is negative, and this loss takes only labels of 0 or more",
            "correct or remove the row, or use the loss squared"};
  }
  return {"the label is 0 or less, and this loss takes only labels above 0",
          "correct or remove the row; the loss poisson takes 0, and squared any number"};
}

}  // namespace dist::learn
