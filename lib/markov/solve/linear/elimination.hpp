#pragma once

#include "markov/solve/linear/system.hpp"

namespace dist::linear {

// Sparse LU factors on one rank, in the order of the rows. An M-matrix needs no pivoting. Each
// pivot is a sum of the row's leak and its remaining weights, with no subtraction (Grassmann,
// Taksar and Heyman, 1985), so it is accurate however slowly the chain mixes.
class RowElimination {
 public:
  // Eliminates the first `pivots` rows, and keeps the others. There may be more columns than rows.
  //
  // Returns false as soon as it is clear that this takes more than `work_per_entry` operations for
  // each entry and row. Chains, rings, narrow bands and acyclic graphs take few.
  bool factor(const System& system, Index pivots, Index columns, double work_per_entry);
  // The Schur complement: the kept rows, which no longer read the others.
  System complement() const;

  // The two triangular solves, in place. The first leaves the right-hand side of the complement in
  // the kept rows. The second needs the solution there, and in the columns beyond.
  void forward(std::span<double> x) const;
  void backward(std::span<double> x) const;

  // If no row was kept, replaces the row vector b by the x with x A = b. If b is not negative, this
  // makes no subtraction either.
  void solve_transposed(std::span<double> x) const;

 private:
  Index pivots_ = 0;
  System lower_;  // its `leak` holds the inverse pivots
  System upper_;  // divided by the pivots
};

}  // namespace dist::linear
