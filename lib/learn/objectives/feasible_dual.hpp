#pragma once

#include <span>
#include <vector>

#include "learn/objectives/problem.hpp"

namespace dist::learn {

// The dual problem has a slope for each row and output. Because the intercepts are not penalised,
// it requires that the slopes of each output add up to 0 over all rows, with the rows' weights.
// This moves any slopes that the loss can have to nearby ones that satisfy that too.
class FeasibleDual {
 public:
  // Collective. `slopes` are those of this rank's rows, and must outlive the object.
  FeasibleDual(const Setting& setting, std::span<const double> slopes);

  void slopes_of(std::int64_t row, std::span<double> feasible) const;

 private:
  void balance_signs();
  bool balance_flows();
  void mix_with_prior();

  Setting setting_;
  std::span<const double> slopes_;
  bool is_by_sign_;
  // A slope is multiplied by the factor of its output and sign, or under softmax of its row's
  // class.
  std::vector<double> factors_;
  // If not empty, each row's probabilities then get these added, which sum to 1 - factor.
  std::vector<double> added_;
};

}  // namespace dist::learn
