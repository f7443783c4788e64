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
  mdp::Index size() const { return static_cast<mdp::Index>(numbers_.size()); }

  // Each undoes the other. A number that is no label has a position past those of the labels.
  mdp::Index number_of(mdp::Index position) const { return look_up(numbers_, position); }
  mdp::Index position_of(mdp::Index number) const { return look_up(positions_, number); }

 private:
  mdp::Index look_up(const std::vector<mdp::Index>& table, mdp::Index i) const {
    return 0 <= i && i < size() ? table[i] : i;
  }

  std::vector<mdp::Index> numbers_;
  std::vector<mdp::Index> positions_;
};

}  // namespace dist::library
