#include "learn/server/gap.hpp"

#include <bit>

#include "learn/optimizers/lbfgs.hpp"

namespace dist::ps {
namespace {

// Without l2 the optimum can be 0, to which no gap can be relative. So one below this share of the
// objective without features counts as that share.
constexpr double negligible_share = 1e-9;
// A proof takes a pass of its own. It is tried whenever the estimate has fallen by this factor,
// and in every pass once the estimate is within the tolerance.
constexpr double fall_between_proofs = 4;
// Newton's method gets this many passes, in rounds 16, 32, 64, ... of a problem with up to this
// many entries, until the lower bound is within this share of the tolerance. The bound is lowered
// by as much, so that a run does not end on the very edge.
constexpr int newton_passes = 16;
constexpr std::int64_t most_newton_entries = 10'000'000;
constexpr double tight_share = 0.05;
// The squared Newton decrement is twice the gap of a quadratic, and about the gap on the
// exponential tail of a class that is nearly separable. The estimate is this many times that.
constexpr double decrement_margin = 2;

}  // namespace

GapTracker::GapTracker(const learn::Setting& setting, learn::Objective& objective, double tolerance,
                       double null_objective)
    : setting_(setting),
      objective_(objective),
      tolerance_(tolerance),
      is_proven_(setting.problem.penalty.allows_proof()),
      negligible_(is_proven() ? 0 : negligible_share * null_objective) {}

double GapTracker::relative_to_optimum(double excess) const {
  if (excess == 0) return 0;
  const double optimum = std::max(lower_bound_, negligible_);
  return lower_bound_ > 0 || excess <= optimum ? excess / optimum : infinity;
}

bool GapTracker::is_at_rounding_limit() const {
  // A proven lower bound has been lowered by as much again.
  const double floor = (is_proven() ? 2 : 1) * best_.rounding;
  return tolerance_ > 0 && absolute() <= floor && relative_to_optimum(floor) > tolerance_;
}

void GapTracker::set_best(const learn::Assessment& best) {
  best_ = best;
  is_settled_ = best.is_proven;
}

void GapTracker::add(const learn::Assessment& found, const learn::Weights& best) {
  if (!std::isfinite(found.objective)) return;
  if (found.is_proven) {
    take_proof(found);
  } else if (is_proven()) {
    const bool is_promising = found.gap <= tolerance_ * found.objective ||
                              found.gap <= estimate_at_proof_ / fall_between_proofs;
    if (!is_promising || found.gap == found.objective) return;
    estimate_at_proof_ = std::min(estimate_at_proof_, found.gap);
    prove(best);
  } else {
    // An objective below the estimate of the optimum shows that estimate to be wrong.
    const double optimum = found.objective - found.gap;
    lower_bound_ = optimum <= best_.objective ? optimum : 0;
    passes_since_check_ += 1;
    const double cost = learn::Hessian::cost_in_passes(setting_.problem).value_or(0);
    if (is_within_tolerance() && passes_since_check_ >= cost) check_estimate(best);
    if (checked_bound_ < infinity) {
      lower_bound_ = std::min(lower_bound_, passes_since_check_ == 0 ? checked_bound_ : 0);
    }
  }
}

void GapTracker::add(const learn::NewtonStep& step, const learn::Weights& best) {
  if (is_proven()) take_proof(objective_.assess_with_duals(best, step.duals));
}

void GapTracker::take_proof(const learn::Assessment& proof, double margin) {
  lower_bound_ = std::max(lower_bound_, proof.objective - proof.gap - proof.rounding - margin);
}

void GapTracker::end_round(const learn::Weights& best) {
  const learn::Problem& problem = setting_.problem;
  const std::optional<double> cost = learn::Hessian::cost_in_passes(problem);
  ++rounds_;
  const bool is_due = rounds_ >= newton_passes && std::has_single_bit(1ULL * rounds_);
  // The lasso's gap is linear in the error of the dual variables, so those of single precision may
  // never do. It has no Hessian to help, and gets a pass for each round so far.
  const bool is_lasso = problem.penalty.l2 == 0;
  const bool has_hessian =
      problem.penalty.l1 == 0 && cost.value_or(infinity) <= newton_passes / 4.0;
  if (!is_due || bound_is_tight_ || !is_proven() || tolerance_ == 0 || !(is_lasso || has_hessian) ||
      problem.entries * problem.outputs > most_newton_entries) {
    return;
  }
  learn::Lbfgs newton(setting_, objective_, best, newton_passes);
  const std::int64_t passes = is_lasso ? rounds_ : newton_passes;
  for (std::int64_t pass = 0; pass < passes && !bound_is_tight_ && newton.advance(); ++pass) {
    if (!newton.has_moved()) continue;
    if (is_lasso && newton.assessment().gap > tolerance_ * newton.assessment().objective) continue;
    const learn::Assessment proof =
        objective_.assess_with_duals(newton.weights(), objective_.slopes());
    const double margin = tight_share * tolerance_ * proof.objective;
    take_proof(proof, margin);
    bound_is_tight_ = proof.gap <= margin;
  }
}

void GapTracker::settle(const learn::Weights& best) {
  if (!is_settled_ && !is_proven()) return estimate(best);
  if (!is_settled_) {
    best_.rounding = objective_.assess(best).rounding;
    prove(best);
  }
  // A proof needs the gradient to a small part of l1, which a tiny l1 puts out of reach.
  if (!is_proven() || setting_.problem.penalty.l2 > 0 || tolerance_ == 0 || is_within_tolerance()) {
    return;
  }
  const double proven_bound = lower_bound_;
  estimate(best);
  is_proven_ = !is_within_tolerance();
  if (is_proven_) lower_bound_ = proven_bound;
}

void GapTracker::estimate(const learn::Weights& best) {
  const learn::Assessment found = objective_.assess(best);
  best_.rounding = found.rounding;
  check_estimate(best);
  lower_bound_ = std::min(found.objective - found.gap, checked_bound_);
}

// The rows' slopes at the weights last assessed are dual variables.
void GapTracker::prove(const learn::Weights& best) {
  take_proof(objective_.assess_with_duals(best, objective_.slopes()));
  is_settled_ = true;
}

// The estimate looks at one weight at a time, so nearly collinear columns can mislead it.
void GapTracker::check_estimate(const learn::Weights& best) {
  if (const auto step = learn::newton_step(setting_, objective_, best)) {
    const double gap = decrement_margin * step->decrement;
    checked_bound_ = gap < best_.objective ? best_.objective - gap : 0;
  }
  passes_since_check_ = 0;
  is_settled_ = true;
}

}  // namespace dist::ps
