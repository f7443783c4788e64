#pragma once

#include <optional>
#include <span>
#include <vector>

#include "learn/objectives/problem.hpp"

namespace dist::learn {

// The factored Hessian of the problem's block of columns, all of which every rank holds. It covers
// the loss and the l2 penalty, with centred columns, as Objective::gradient() does. Unlike any
// diagonal, it sees columns that are nearly collinear.
class Hessian {
 public:
  // What one of all columns costs, in passes over the rows. Empty if the model is too large for
  // that.
  static std::optional<double> cost_in_passes(const Problem& problem);
  static constexpr std::int64_t most_weights = 1024;

  // Collective. `slopes` are the rows'. A weight whose item of `is_pinned`, by slot, is not 0 keeps
  // only its diagonal. With a `thinning` above 1 it is an estimate, from one in so many of the rows
  // that have no rare level or outlier, and all others.
  Hessian(const Setting& setting, std::span<const double> slopes,
          std::span<const double> is_pinned = {}, int thinning = 1);

  // Collective. Multiplies a vector, by slot, by the inverse. Leaves what is outside the block.
  void solve(std::span<double> vector) const;

 private:
  std::vector<double> gather(std::span<const double> by_slot, std::size_t width) const;
  void add_rows(std::span<const double> slopes, std::span<const double> shifts, int thinning);
  bool factor(std::vector<double> matrix, double damping);

  Setting setting_;
  std::size_t size_;
  std::vector<double> means_;   // what is left of each column's mean after its shift
  std::vector<double> scales_;  // that give the matrix a unit diagonal
  std::vector<double> lower_;   // the matrix, and then its Cholesky factor
};

}  // namespace dist::learn
