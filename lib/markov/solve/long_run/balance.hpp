#pragma once

#include "markov/solve/bellman/rounding.hpp"
#include "markov/solve/linear/thresholds.hpp"
#include "markov/solve/long_run/recurrence.hpp"

namespace dist::markov {

// The flows into and out of the states of a chain under two distributions, and the iterations that
// bring those into balance. All methods but shares() are collective.
class Balance {
 public:
  Balance(Group& group, const linear::System& chain);

  TwoShares shares() { return std::span(x_).subspan(layout_.slots().first_own, leaving_.size()); }
  // The sum of |x P - x| under the first.
  double residual() { return measure().residual[0]; }

  // Each goes on from the shares, and says whether the first has come to rest, and the second has
  // too or lies within `tolerance` of it.
  bool sweep(const Recurrence& recurrence, double tolerance);
  bool iterate_inversely(const Recurrence& recurrence, double tolerance,
                         const linear::Thresholds& thresholds);
  // Whether the two are that near, in their shares and in their flows.
  bool are_alike(double tolerance);

  // For a chain whose rows leak where they end. Makes the first shares the expected visits from
  // `start`, and returns a bound on the error of those to the ends, in sum.
  double count_visits(std::span<const double> start, const linear::Thresholds& thresholds);

 private:
  struct Norms {
    Pair residual, flow;
    // A residual this small, beside the flow between states, is rounding.
    bool is_balanced(int side) const { return residual[side] <= 8 * epsilon * flow[side]; }
  };
  Norms measure(std::span<const double> source = {});
  bool is_done(const Norms& norms, double tolerance);
  Pair arriving(Index state) const;
  void sweep_both_ways(const Recurrence& recurrence, std::span<const double> source = {});

  Group& group_;
  linear::System inflows_;
  Layout layout_;
  Scratch<Index> slots_;  // of the inflows
  Scratch<double> leaving_;
  Scratch<Bounds> x_;  // by slot
  std::array<Scratch<double>, 2> residuals_;
  std::int64_t work_;
};

struct ExpectedVisits {
  std::vector<double> visits;  // of this rank's states
  double error;                // a bound on that of the ends, in sum
};

// Collective. Of a run from `start` that ends in a state without entries. Leaks are not read.
ExpectedVisits expected_visits(Group& group, linear::System chain, std::span<const double> start,
                               const linear::Thresholds& thresholds);

}  // namespace dist::markov
