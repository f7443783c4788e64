#pragma once

#include <memory>

#include "vi/iterate.hpp"

namespace dist::vi {

// Evaluates the greedy policy by BiCGStab on (I - discount * P) x = TV - V - centre, with each
// rank's incomplete factors as the preconditioner.
//
// Its discount is at most 1 - leak, so that the system has a solution for any policy under any
// criterion. That makes x a slightly short step, and leaves the fixed point where it was.
class PolicySolver {
 public:
  enum class Precision { float32, float64 };

  struct Plan {
    double centre = 0;
    double width = 1;  // of TV - V
    double goal = 0;   // stop once the residual is this narrow
    double relaxation = 0;
    int most_steps = 0;  // of two products each
  };
  struct Outcome {
    bool improved = false;  // if not, the values are as they were
    bool reached_goal = false;
    bool fell_short = false;  // the chain takes longer to mix than the lower discount allows
    double gain = 0;          // the average cost that x implies
  };

  static std::unique_ptr<PolicySolver> create(Iterate& iterate, std::span<const Index> order,
                                              Precision precision, double leak);
  virtual ~PolicySolver() = default;

  // Collective. Adds x to the values.
  virtual Outcome improve(const Plan& plan) = 0;
};

}  // namespace dist::vi
