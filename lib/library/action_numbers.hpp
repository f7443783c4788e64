#pragma once

#include <vector>

#include "markov/input/labels.hpp"

namespace dist::library {

// A block has each action's position among the labels. A caller gets that too, unless all labels
// are small whole numbers, which then are the actions' numbers.
class ActionNumbers {
 public:
  ActionNumbers() = default;
  explicit ActionNumbers(const formats::Names& actions);

  // One more than the largest label; 0 if the positions are the numbers.
  Index size() const { return static_cast<Index>(numbers_.size()); }

  // Each undoes the other. A number that is no label has a position past those of the labels.
  Index number_of(Index position) const { return look_up(numbers_, position); }
  Index position_of(Index number) const { return look_up(positions_, number); }

  // Those of the numbers below `count`.
  std::vector<std::string> labels(const formats::Names& actions, std::int64_t count) const;

 private:
  Index look_up(const std::vector<Index>& table, Index i) const {
    return 0 <= i && i < size() ? table[i] : i;
  }

  std::vector<Index> numbers_;
  std::vector<Index> positions_;
};

}  // namespace dist::library
