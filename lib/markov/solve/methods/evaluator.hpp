#pragma once

#include <memory>

#include "markov/solve/iterate.hpp"

namespace dist::markov {

// Evaluates the greedy policy: it solves (I - discount * P) x = TV - V - centre for the correction
// x, and adds that to the values.
//
// Its discount is at most 1 - leak, so that the system has a solution for any policy under any
// criterion. That makes x a slightly short step, and leaves the fixed point where it was.
class Evaluator {
 public:
  struct Plan {
    double centre = 0;
    double width = 1;      // of TV - V
    double tolerance = 0;  // stop once the residual is this narrow
    double leak = 0;
    int most_steps = 0;
    double relaxation = 0;  // of the incomplete factors
  };
  struct Outcome {
    bool improved = false;  // if not, the values are as they were
    bool reached_tolerance = false;
    double shortfall = 0;     // the share of the residual that the leak has left
    double gain = 0;          // the average cost that x implies
    bool was_costly = false;  // as dozens of backups are
  };

  virtual ~Evaluator() = default;

  // Collective.
  virtual Outcome evaluate(const Plan& plan) = 0;
};

// BiCGStab in float32, with each rank's incomplete factors in the given order. It has hardly any
// set-up, and is the fastest while the chain has a clear drift or the discount is moderate.
std::unique_ptr<Evaluator> make_bicgstab(Iterate& iterate, std::span<const Index> order,
                                         double leak);

// Elimination or multigrid in float64, whose cost does not grow with the time the chain takes to
// mix.
std::unique_ptr<Evaluator> make_multilevel(Iterate& iterate, const linear::Thresholds& thresholds);

}  // namespace dist::markov
