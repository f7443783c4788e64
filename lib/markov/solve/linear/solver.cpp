#include "markov/solve/linear/solver.hpp"

namespace dist::linear {

Solver::Solver(Group& group, const Thresholds& thresholds, Pattern pattern)
    : group_(group),
      thresholds_(thresholds),
      factor_work_(thresholds.dissection_work),
      direct_(group, thresholds, std::move(pattern)),
      krylov_(group) {}

void Solver::set_system(System system) {
  multigrid_.reset();
  rows_a_rank_ = static_cast<std::int64_t>(group_.sum(system.rows())) / group_.comm().size();
  if (factor_work_ > 0 && direct_.factor(system, factor_work_)) return;
  factor_work_ = 0;
  if (has_last_resort_) system_ = system;
  multigrid_ = make_multigrid(group_, std::move(system), thresholds_, coarsening_);
}

Outcome Solver::solve(std::span<const double> b, std::span<double> x, const Target& target) {
  if (!multigrid_ && direct_.is_exact()) {
    Scratch<double> image(b.size());
    direct_.apply(b, x, image);
    return {0, 1};
  }
  Outcome outcome = krylov_.solve(multigrid_ ? *multigrid_ : direct_, b, x, target, rows_a_rank_);
  if (outcome.width > target.tolerance && multigrid_ &&
      std::exchange(has_other_coarsening_, false)) {
    auto other = make_multigrid(group_, system_, thresholds_, Coarsening::for_clusters);
    Scratch<double> other_x(x.size());
    const Outcome other_outcome = krylov_.solve(*other, b, other_x, target, rows_a_rank_);
    if (other_outcome.width < outcome.width) {
      coarsening_ = Coarsening::for_clusters;
      multigrid_ = std::move(other);
      std::ranges::copy(other_x, x.begin());
      outcome = other_outcome;
    }
  }
  if (outcome.width <= target.tolerance || !multigrid_ || !std::exchange(has_last_resort_, false) ||
      !direct_.factor(std::exchange(system_, {}), thresholds_.last_resort_work)) {
    return outcome;
  }
  factor_work_ = thresholds_.last_resort_work;
  multigrid_.reset();
  return solve(b, x, target);
}

}  // namespace dist::linear
