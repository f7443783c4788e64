#pragma once

#include <vector>

#include "learn/objectives/problem.hpp"

namespace dist::learn {

// The mean squared loss of centred columns, as (spread - 2 w.cross + w.gram.w) / 2.
struct Quadratic {
  std::vector<double> gram;   // columns x columns
  std::vector<double> cross;  // of each column with the target
  double spread = 0;          // of the target

  // The product of two columns is off by at most `roundoff` times their sizes.
  std::vector<double> sizes;
  double target_size = 0;
  double roundoff = 0;
};

// Minimises a Quadratic plus one penalty after another, each from the weights of the last.
//
// Coordinate descent lets in the weights whose slopes exceed l1, and spends nothing on the others.
// It is slow on correlated columns, so Newton's method then solves for those that are not 0, with a
// Cholesky factor that is updated as they come and go.
class LeastSquares {
 public:
  explicit LeastSquares(Quadratic loss);

  struct Bound {
    double objective = 0;
    double gap = 0;  // objective - optimum is at most this, with all rounding
  };
  // Goes on to about the limit of float64, which costs little more than any tolerance.
  Bound solve(Penalty penalty);
  const std::vector<double>& weights() const { return weights_; }

 private:
  void descend();
  void step_by_newton();
  void find_slopes();
  Bound bound(double rounding) const;

  double* factor_row(std::size_t k) { return &factor_[k * columns_]; }
  void solve_lower(std::vector<double>& vector);
  void solve_upper(std::vector<double>& vector);
  void admit(std::size_t column);
  void drop(std::size_t position);

  Quadratic loss_;
  std::size_t columns_;
  Penalty penalty_;
  std::vector<double> weights_;
  std::vector<double> downhill_;     // minus the gradient of the loss
  std::vector<std::size_t> active_;  // the columns of the factor, in its order
  std::vector<double> factor_;       // upper triangular
};

}  // namespace dist::learn
