#pragma once

#include "markov/solve/linear/elimination.hpp"
#include "markov/solve/linear/multifrontal.hpp"
#include "markov/solve/linear/thresholds.hpp"

namespace dist::linear {

// Where a chain is in the long run, by factors that rank 0 holds. All methods are collective.
//
// With L = I - P, the row vector leak * start * (L + leak * I)^-1 is where the chain is when it is
// stopped at that rate. As the leak goes to 0, this tends to the long-run distribution for every
// chain and start, so nothing needs to know the closed classes or their periods.
class Visits {
 public:
  // No step subtracts, so the factors are accurate even with a leak as small as this.
  static constexpr double leak = 1e-280;

  // Every row of the chain has that leak.
  Visits(Group& group, const System& chain, const Thresholds& thresholds)
      : group_(group), chain_(chain), thresholds_(thresholds) {}

  // Each says whether it has found factors within its budget, and may throw AgreedStop.
  bool eliminate_downwind(double work_an_entry);
  bool eliminate_in_fill_order(double work_an_entry);
  bool dissect(double work_a_row);

  // From this rank's part of a start.
  std::vector<double> shares_from(const std::vector<double>& start);

 private:
  bool factor_at_root(const std::function<bool(const System&)>& factor);
  bool eliminate(const System& whole, Scratch<Index> order, double work_an_entry);
  void solve(std::span<double> x);

  Group& group_;
  const System& chain_;
  const Thresholds& thresholds_;
  Scratch<Index> order_;
  RowElimination rows_;
  std::unique_ptr<Subtree<double>> fronts_;  // if so, in place of those
};

}  // namespace dist::linear
