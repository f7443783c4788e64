#include "markov/solve/linear/direct.hpp"

#include <algorithm>

#include "markov/solve/linear/shared_factors.hpp"

namespace dist::linear {

Direct::Direct(Group& group, const Thresholds& thresholds, Pattern pattern)
    : group_(group), thresholds_(thresholds), pattern_(std::move(pattern)) {}

bool Direct::factor(const System& system, double work_a_row) {
  if (multifrontal_ && multifrontal_->factor(system)) return true;
  const bool was_dissected = multifrontal_ != nullptr;
  multifrontal_.reset();
  if (!was_dissected && !condensation_) condensation_.emplace(group_, thresholds_);
  is_exact_ = !was_dissected && condensation_->factor(system, thresholds_.elimination_work);
  if (is_exact_) return true;
  condensation_.reset();

  // The pattern saves planning again for each system, unless it is much denser than they are.
  constexpr double most_pattern_growth = 4;
  if (pattern_ && !was_dissected) {
    const System pattern = pattern_();
    const auto [wide, own] = group_.sum(pattern.entries(), system.entries());
    if (wide <= most_pattern_growth * own) {
      if (dissect(system, pattern, work_a_row)) return true;
      pattern_ = nullptr;  // for a second try, with a larger budget
      return false;
    }
  }
  return dissect(system, system, work_a_row);
}

bool Direct::dissect(const System& system, const System& pattern, double work_a_row) {
  const FactorBudget budget = budget_for(group_, system, work_a_row, thresholds_);
  if (spreads_too_fast(group_.comm(), pattern, budget)) return false;
  const double least_leak = system.rows() > 0 ? std::ranges::min(system.leak) : infinity;
  const bool in_float64 = group_.min(least_leak) < thresholds_.least_float32_leak;
  if (group_.comm().size() > 1) {
    multifrontal_ = plan_shared_factors(group_, pattern, budget, thresholds_, in_float64);
  } else if (auto tree = plan_fronts(group_, {pattern.first_entry, pattern.column}, pattern.rows(),
                                     budget)) {
    if (in_float64) {
      multifrontal_ = make_multifrontal<double>(group_, std::move(*tree));
    } else {
      multifrontal_ = make_multifrontal<float>(group_, std::move(*tree));
    }
  }
  if (multifrontal_ && !multifrontal_->factor(system)) multifrontal_.reset();
  return multifrontal_ != nullptr;
}

void Direct::apply(std::span<const double> b, std::span<double> z, std::span<double> image) {
  if (is_exact_) return condensation_->apply(b, z, image);
  multifrontal_->apply(b, z, image);
}

}  // namespace dist::linear
