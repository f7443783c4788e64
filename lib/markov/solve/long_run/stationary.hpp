#pragma once

#include "markov/model/block.hpp"
#include "markov/solve/linear/thresholds.hpp"

namespace dist::markov {

struct Stationary {
  bool has_converged = false;
  std::vector<double> probabilities;  // of the block's states
  double residual = 0;                // the sum of |probabilities P - probabilities|
};

// Collective. The share of time in each state in the long run, from the distribution `start`, under
// the policy that takes each row with its share. The chain may be periodic, and may have several
// closed classes.
Stationary stationary(const Block& block, std::span<const double> shares, std::vector<double> start,
                      const linear::Thresholds& thresholds);

// Collective. The same for a chain, from a uniform start. It takes less time, and is not checked.
std::vector<double> likely_states(const Block& chain, const linear::Thresholds& thresholds);

}  // namespace dist::markov
