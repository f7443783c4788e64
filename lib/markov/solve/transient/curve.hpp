#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/bounds.hpp"
#include "base/index.hpp"

namespace dist::markov {

// The values of some of a rank's states, after each of several times or counts of steps.
struct Curve {
  std::span<const Index> states;
  std::vector<double> lengths;  // ascending
  std::vector<Bounds> values;   // the states' after the first length, then after the second, ...
  double margin = 1;            // of the context that filled it
  bool has_used_margin = false;

  std::span<Bounds> after(double length) {
    const auto point = std::ranges::lower_bound(lengths, length) - lengths.begin();
    return std::span{values}.subspan(point * states.size(), states.size());
  }
  // Adds the next length's values, from those of all states.
  void append(std::span<const Bounds> by_state) {
    for (const Index state : states) values.push_back(by_state[state]);
  }
};

}  // namespace dist::markov
