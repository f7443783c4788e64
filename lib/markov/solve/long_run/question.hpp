#pragma once

#include "markov/model/rates.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov {

// What the proof of the gains leaves behind.
struct ClassBiases {
  std::vector<double> bias;  // for each state, within its end component; 0 outside any
  std::vector<bool> stays;   // for each row: whether a policy can take it for ever
};

// What is asked about the long run. Here, the rewards of the equations may have either sign.
struct LongRun {
  const Equations& equations;
  std::optional<Rates> rates = {};
  // A gain that is smaller than this needs only the absolute accuracy of one of this size.
  double least_gain = 0;
  ClassBiases* biases = nullptr;  // to fill, if they are wanted

  // How often the row is taken in a unit of time. For one that stays put, any number will do.
  double speed(Index row) const { return rates && rates->exit[row] > 0 ? rates->exit[row] : 1; }

  bool is_within(Bounds gain, double accuracy) const {
    return gain.width() <= accuracy * std::max({gain.low, -gain.high, least_gain});
  }
};

inline Bounds intersection(Bounds a, Bounds b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

}  // namespace dist::markov
