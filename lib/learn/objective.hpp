#pragma once

#include <span>

#include "learn/problem.hpp"

namespace dist::learn {

struct Assessment {
  double objective = 0;
  double gap = 0;        // an estimate, from above, of objective - optimum
  double curvature = 0;  // the loss's, as a mean over rows and outputs
};

// One pass over this rank's rows. Writes the gradient of the mean loss over all ranks' rows.
Assessment assess(const Problem& problem, const Examples& examples, std::span<const double> weights,
                  std::span<double> gradient, const SumOverRanks& sum);

// The same from dual variables: `slopes` holds one estimate of the loss's gradient for each of
// this rank's rows, and `gradient` is what all ranks' estimates add up to. Near the optimum this
// gap is far tighter than the other, and the pass does half the work.
Assessment assess_with_duals(const Problem& problem, const Examples& examples,
                             std::span<const double> weights, std::span<const double> slopes,
                             std::span<const float> gradient, const SumOverRanks& sum);

}  // namespace dist::learn
