#pragma once

#include "learn/server/folds.hpp"

namespace dist::ps {

// All that the squared loss needs of some rows. The columns are the features, the target and a 1.
// The first two are taken less an origin near their means, so that offsets cost no digits.
struct RowSums {
  explicit RowSums(std::int64_t features);
  void add(const RowSums& other);

  std::int64_t target() const { return one - 1; }
  double product(std::int64_t i, std::int64_t j) const {
    return products[std::min(i, j) * stride + std::max(i, j)];
  }
  double weight() const { return product(one, one); }
  double rows() const { return sums[one]; }  // with a weight above 0

  std::int64_t one;
  std::int64_t stride;
  std::vector<double> products;  // with the rows' weights
  // By column, and without the weights. The extremes are of the values as given.
  std::vector<double> sums, squares, lowest, highest;
};

struct FoldSums {
  // Collective. One pass over the rows. Nothing if the task has another loss, too many columns or
  // folds for this to pay, a missing cell, or values whose squares float64 may not hold.
  static std::optional<FoldSums> of(Comm& comm, const Task& task, const Folds& folds);

  // With a fold that does not exist, those of all rows.
  RowSums without(int fold) const;

  std::vector<RowSums> by_fold;
  std::vector<double> origin;
  double weight_unit = 1;       // the rows' weights were divided by this
  double roundoff = 0;          // of a product, relative to the sizes of its columns
  std::int64_t given_rows = 0;  // with those of weight 0
  int dense_columns = 0;        // which a rank without rows need not know
};

}  // namespace dist::ps
