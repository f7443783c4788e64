#pragma once

#include <memory>
#include <optional>

#include "vi/policy_solver.hpp"
#include "vi/policy_sweeps.hpp"
#include "vi/watchdog.hpp"

namespace dist::vi {

// Moves the values towards the solution between two backups, and chooses how.
//
// `automatic` begins with modified policy iteration, which needs no set-up and is the fastest on
// chains that mix quickly, and turns to policy iteration when the sweeps are seen to be slow. A
// method that stops making progress gives way to a safer one, down to value iteration. Every choice
// rests on counts and residuals, never on time, so runs repeat.
class Improver {
 public:
  Improver(Iterate& iterate, const Options& options, const Hooks& hooks, bool warm_start);

  Method method() const { return method_; }

  // Collective. `residual` is that of the current values, and the run can end when its width is
  // `wanted`. Returns false, and changes nothing, once rounding keeps it from getting narrower.
  bool improve(Residual residual, double wanted);

  // For a change of the problem, after which residuals do not compare with earlier ones.
  void forget_progress();

 private:
  void use(Method method, std::string_view reason);
  void retreat();
  void reconsider(Residual& residual, double wanted);
  std::optional<Residual> prepare_order(const Residual& residual);
  double level_of(const Residual& residual) const;
  double shift_for(double level) const;
  double goal_for(const Residual& residual, double wanted) const;

  void value_iteration(const Residual& residual);
  void gauss_seidel(const Residual& residual);
  void sweep(bool exchange_first);
  void modified_policy(const Residual& residual, double wanted);
  void policy_iteration(const Residual& residual, double wanted);
  void strengthen_solver(bool improved);
  void use_float64(std::string_view reason);

  Iterate& iterate_;
  const Hooks& hooks_;
  bool automatic_;
  bool warm_start_;
  int period_;
  double damping_;
  Method method_ = Method::value_iteration;
  Watchdog watchdog_{1, 1};

  int steps_ = 0;
  bool is_slow_ = false;  // were the last sweeps?
  double last_rate_ = 0;
  double first_width_ = 0;
  double least_width_ = mdp::infinity;  // under policy iteration
  double forcing_ = 0.1;                // an evaluation leaves at most this share of the residual
  bool evaluated_ = true;               // whether the last evaluation ran to its end
  bool relaxed_ = false;
  int krylov_steps_ = 5;
  int failures_ = 0;
  int front_steps_ = 0;
  double leak_ = 1e-5;  // well above the rounding of a row's sum in float32
  PolicySolver::Precision precision_ = PolicySolver::Precision::float32;
  std::optional<double> gain_;

  std::optional<Scratch<Index>> order_;
  std::optional<PolicySweeps> sweeps_;
  std::unique_ptr<PolicySolver> solver_;
};

}  // namespace dist::vi
