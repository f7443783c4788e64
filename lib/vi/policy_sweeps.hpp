#pragma once

#include <variant>

#include "mdp/quad_matrix.hpp"
#include "vi/iterate.hpp"

namespace dist::vi {

// Evaluates the greedy policy in part, by Jacobi sweeps x = d + discount * P x for the correction
// x, where d = TV - V. They run in float32 on a copy of the policy's rows with 16-bit
// probabilities: a correction needs few digits, and the next float64 backup makes up for the rest.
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
  using NearMatrix = mdp::QuadMatrix<float, std::uint16_t, std::uint16_t>;
  using FarMatrix = mdp::QuadMatrix<float, std::uint16_t>;

  template <class Matrix>
  bool copy_policy(Matrix& matrix);
  bool is_swinging();
  mdp::Interval sweep(float damping);

  Iterate& iterate_;
  const mdp::Model& model_;
  Scratch<Index> policy_;
  std::variant<NearMatrix, FarMatrix> matrix_;
  Scratch<float> correction_;  // by slot, and a last 0
  Scratch<float> residual_;
  Scratch<float> next_;
  std::vector<float> sample_;  // of the last sweep's residual
  std::vector<float> earlier_sample_;
};

}  // namespace dist::vi
