#pragma once

#include <limits>

#include "learn/optimizers/newton.hpp"

namespace dist::ps {

// Follows how far the best weights so far are from the optimum. With a penalty that rests on the
// best proven lower bound of the optimum, and otherwise on the latest estimate.
class GapTracker {
 public:
  // `null_objective` is that of the model without features.
  GapTracker(const learn::Setting& setting, learn::Objective& objective, double tolerance,
             double null_objective);

  // The weights that the run would end with now have this assessment.
  void set_best(const learn::Assessment& best);
  // Collective. Takes the assessment that `objective` has just made of any weights. It may spend
  // further passes on a proof for `best`, or on checking the estimate.
  void add(const learn::Assessment& found, const learn::Weights& best);
  // Collective. Tries a proof with the dual variables of a Newton step from `best`.
  void add(const learn::NewtonStep& step, const learn::Weights& best);
  // Collective. Spends those passes in any case, unless they were spent on these very weights.
  // A lasso whose proof falls short of the tolerance may end with an estimate.
  void settle(const learn::Weights& best);
  // Collective. Call it after each round of a stochastic optimiser, whose own dual variables prove
  // little on an ill-conditioned problem. If the problem is small, it now and then finds better
  // ones by Newton's method. The weights stay the optimiser's.
  void end_round(const learn::Weights& best);
  // For a method that takes so few passes that proofs along the way would double them.
  void prove_only_to_stop() { estimate_at_proof_ = 0; }

  double objective() const { return best_.objective; }
  double absolute() const { return std::max(best_.objective - lower_bound_, 0.0); }
  // (objective - optimum) / optimum is at most this. Infinite while nothing is known.
  double relative() const { return relative_to_optimum(absolute() + best_.rounding); }
  bool is_proven() const { return is_proven_; }
  bool is_within_tolerance() const { return tolerance_ > 0 && relative() <= tolerance_; }
  // Whether rounding alone puts the tolerance out of reach.
  bool is_at_rounding_limit() const;

 private:
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  double relative_to_optimum(double excess) const;
  void take_proof(const learn::Assessment& proof, double margin = 0);
  void prove(const learn::Weights& best);
  void estimate(const learn::Weights& best);
  void check_estimate(const learn::Weights& best);

  learn::Setting setting_;
  learn::Objective& objective_;
  double tolerance_;
  bool is_proven_;
  double negligible_;
  learn::Assessment best_;
  double lower_bound_ = 0;
  bool is_settled_ = false;
  double estimate_at_proof_ = infinity;
  double checked_bound_ = infinity;
  double passes_since_check_ = infinity;
  std::int64_t rounds_ = 0;
  bool bound_is_tight_ = false;
};

}  // namespace dist::ps
