#pragma once

#include "markov/solve/linear/system.hpp"
#include "markov/solve/linear/thresholds.hpp"

namespace dist::linear {

struct Stationary {
  bool has_converged = false;
  std::vector<double> probabilities;  // of the block's states
  double residual = 0;                // the sum of |probabilities P - probabilities|
};

// Collective. The share of time in each state in the long run, from the distribution `start`, under
// the policy that takes each row with its share. The chain may be periodic, and may have several
// closed classes. Elimination, which is exact, gets at least `least_work` operations.
Stationary stationary(const markov::Block& block, std::span<const double> shares,
                      std::vector<double> start, const Thresholds& thresholds, double least_work);

}  // namespace dist::linear
