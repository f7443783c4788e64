#include "library/action_numbers.hpp"

#include <algorithm>

namespace dist::library {

ActionNumbers::ActionNumbers(const formats::Names& actions) {
  constexpr std::int64_t largest_number = 1 << 16;
  const formats::LabelList& labels = actions.list;
  if (!actions.integers || labels.size() == 0) return;
  std::vector<Index> numbers;
  for (Index action = 0; action < labels.size(); ++action) {
    const std::int64_t number = formats::integer_label(labels[action]).value_or(-1);
    if (number < 0 || number > largest_number) return;
    numbers.push_back(static_cast<Index>(number));
  }
  numbers_ = std::move(numbers);
  positions_.assign(std::ranges::max(numbers_) + 1, -1);
  for (Index position = 0; position < size(); ++position) positions_[numbers_[position]] = position;
  for (Index number = 0; number < std::ssize(positions_); ++number) {
    if (positions_[number] >= 0) continue;
    positions_[number] = size();
    numbers_.push_back(number);
  }
}

std::vector<std::string> ActionNumbers::labels(const formats::Names& actions,
                                               std::int64_t count) const {
  std::vector<std::string> all(count);
  for (Index action = 0; action < count; ++action)
    all[action] = size() > 0 ? std::to_string(action) : actions[action];
  return all;
}

}  // namespace dist::library
