#pragma once

#include <span>
#include <vector>

#include "learn/objectives/problem.hpp"

namespace dist::learn {

struct Assessment {
  double objective = 0;
  // Of objective - optimum. It is an upper bound if is_proven, and otherwise an estimate.
  double gap = 0;
  bool is_proven = false;
  // What float64 may hide of the objective, here or in the saved model.
  double rounding = 0;
  std::vector<double> curvature;  // the loss's second derivative in each output, as a mean
};

// Passes over the rows. Every call is collective.
class Objective {
 public:
  // Once rounding takes a noticeable part of `tolerance`, scores are summed in extended precision.
  Objective(const Setting& setting, double tolerance);

  // Also sets gradient() and slopes(). The gap is an estimate.
  Assessment assess(std::span<const double> weights);

  // The duality gap against any dual variables, which are a row's slopes as the loss can have them
  // for each of this rank's rows. It is proven if there is a penalty. Overwrites gradient().
  Assessment assess_with_duals(std::span<const double> weights, std::span<const double> duals);

  // Of the mean loss, by slot, as if every column had its mean subtracted.
  std::span<const double> gradient() const { return gradient_; }
  std::span<const double> slopes() const { return slopes_; }

  // The scratch space of the passes, in the layout of kernels.hpp. Others may use it in between.
  std::span<double> cells() { return cells_; }

 private:
  template <class ChooseSlopes>
  Assessment pass(std::span<const double> weights, ChooseSlopes choose_slopes);
  void add_penalty(std::span<const double> weights, std::span<const double> intercept_slopes,
                   Assessment& assessment);
  double feasible_scale(double loss) const;
  double size_of_terms(std::span<const double> weights) const;
  double rounding_of(std::span<const double> weights, double loss, double square_of_terms,
                     std::span<const double> intercept_slopes) const;

  Setting setting_;
  double tolerance_;
  bool is_precise_ = false;
  double rows_gap_ = 0;  // the rows' terms of the last pass's gap
  // At the last pass, the mean square of the slopes was at most 2 * this * the mean loss.
  double curvature_;
  Buffer<double> cells_;
  Buffer<double> gradient_;
  Buffer<double> slopes_;
};

}  // namespace dist::learn
