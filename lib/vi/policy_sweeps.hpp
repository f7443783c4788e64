#pragma once

#include "mdp/quad_matrix.hpp"
#include "vi/iterate.hpp"

namespace dist::vi {

// Evaluates the greedy policy in part, by Jacobi sweeps x = d + discount * P x for the correction
// x, where d = TV - V. They run in float32 on a compact copy of the policy's rows: a correction
// needs few digits, and the next float64 backup makes up for the rest.
class PolicySweeps {
 public:
  struct Plan {
    double centre = 0;  // is taken from d, which only shifts x
    double width = 1;   // of d
    double goal = 0;    // stop once the residual is this narrow
    double damping = 1;
    int period = 1;  // sweeps between exchanges
    int most_sweeps = 0;
    double slowest_rate = 1;  // give up once a sweep keeps more than this of the residual
  };
  struct Outcome {
    double rate = 0;  // what a sweep kept of the residual, of late
    bool gave_up = false;
  };

  explicit PolicySweeps(Iterate& iterate);

  // Collective. Adds x to the values.
  Outcome improve(const Plan& plan);

 private:
  void copy_policy();
  mdp::Interval sweep(float damping);

  Iterate& iterate_;
  const mdp::Model& model_;
  Scratch<Index> policy_;
  mdp::QuadMatrix<float> matrix_;
  Scratch<float> correction_;  // by slot, and a last 0
  Scratch<float> residual_;
  Scratch<float> next_;
};

}  // namespace dist::vi
