#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "markov/solve/linear/preconditioner.hpp"
#include "parallel/layout/group.hpp"

namespace dist::linear {

struct Target {
  double tolerance = 0;           // on the width of the range of b - A x, with 0 included
  bool ignores_constant = false;  // the range need not include 0
  int most_steps = 200;
};

struct Outcome {
  double width = 0;  // that is left, as the steps have updated it; 0 after an exact solve
  int steps = 0;
};

// Restarted GMRES with a right preconditioner (Saad and Schultz, 1986). It stops early after a
// restart that has not halved the residual's norm.
class Gmres {
 public:
  explicit Gmres(Group& group) : group_(group) {}

  // Collective. `rows_a_rank` is the mean over the ranks.
  Outcome solve(Preconditioner& preconditioner, std::span<const double> b, std::span<double> x,
                const Target& target, std::int64_t rows_a_rank);

 private:
  static constexpr int restart = 20;

  double width_of_residual(const Target& target);

  Group& group_;
  Scratch<double> residual_;
  std::vector<Scratch<double>> basis_{restart + 1};
  std::vector<Scratch<double>> directions_{restart};  // the preconditioner times each basis vector
};

}  // namespace dist::linear
