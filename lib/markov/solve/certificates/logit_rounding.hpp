#pragma once

#include <algorithm>
#include <cmath>

#include "markov/model/block.hpp"

namespace dist::markov {

// How far rounding can move a backup with logit shocks, or at a temperature of 0 a plain one.
class LogitRounding {
 public:
  // Collective. `relative` is that of a plain backup.
  LogitRounding(const Block& block, double relative, double temperature)
      : relative_(relative), temperature_(temperature) {
    if (temperature == 0) return;
    Index most = 1;
    for (const Index state : block.all_states()) {
      if (block.implicit == nullptr || !block.implicit->menus->is_terminal(state))
        most = std::max(most, block.rows_of(state).size());
    }
    const double actions = block.group().max(most);
    relative_ += (actions + 2) * epsilon;
    // Under the choice probabilities, a Q-value lies within temperature * log(actions) of TV on
    // average, so a remote action's rounding does not count.
    entropy_ = temperature * (1 + std::log(actions));
  }

  // `size` is the magnitude of the values that go in, plus that of those that come out.
  double of(double size) const { return relative_ * (size + entropy_); }

  // No error is relative to values of 0, so smaller ones count as a share of the temperature.
  double scale(double magnitude) const {
    constexpr double least_share = 1e-3;
    return std::max(magnitude, least_share * temperature_);
  }

 private:
  double relative_, temperature_;
  double entropy_ = 0;
};

}  // namespace dist::markov
