#pragma once

#include "learn/optimizers/least_squares.hpp"
#include "learn/server/fold_sums.hpp"

namespace dist::ps {

// The squared loss on all folds but one, fitted from their sums alone. It does not communicate.
class SummedFit {
 public:
  // `sums` must outlive it. With a fold that does not exist, it fits all rows.
  SummedFit(const FoldSums& sums, int left_out, const Task& task);

  // The result has the whole model. Nothing if the sums have too few digits to prove the tolerance.
  std::optional<Result> fit(const Task& task, double tolerance);
  // Of the fold that was left out. Nothing, likewise, if its loss is lost in rounding.
  std::optional<Folds::Held> score(double tolerance) const;

 private:
  const FoldSums& sums_;
  int left_out_;
  std::vector<double> means_;    // of the features and the target, less the origin
  std::vector<double> fill_;     // as a model has it
  std::vector<double> factors_;  // from the solver's weights to the model's
  std::optional<learn::LeastSquares> solver_;
};

}  // namespace dist::ps
