#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// Reduced rank extrapolation (Eddy, 1979): from a few iterates, the combination whose differences
// cancel best. It removes the slowest modes of the error, which sweeps barely touch. Differences
// count relative to each state's value, and the two ends are treated apart.
class Extrapolation {
 public:
  static constexpr std::size_t iterates = 7;

  Extrapolation(Comm& comm, std::span<const Index> states) : comm_(comm), states_(states) {}

  void record(std::span<const Bounds> values);
  // Collective, after that many calls of record(). Writes the states' values, and starts afresh.
  void apply(std::span<Bounds> values);

 private:
  Comm& comm_;
  std::span<const Index> states_;
  std::vector<Bounds> history_;  // state after state
  std::size_t recorded_ = 0;
};

}  // namespace dist::markov
