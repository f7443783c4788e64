#include "markov/solve/components/policy_proofs.hpp"

#include "markov/solve/certificates/plateaus.hpp"
#include "markov/solve/methods/factors.hpp"

namespace dist::markov {

void PolicyProofs::prepare_elimination(std::int64_t budget) {
  if (!elimination_) elimination_.emplace(component_, sweeps_.states(), context_);
  budget_ = budget;
}

PolicyProofs::Result PolicyProofs::failure() const {
  return elimination_->is_exhausted() ? Result::too_costly : Result::undecided;
}

// Only a policy that is greedy for the pessimistic bound is sure to earn it.
bool PolicyProofs::improve_or_prove() {
  const bool is_proven =
      sweeps_.is_small(sweep_(Choose::optimistic_bound).outwards) &&
      (is_chain_ || sweeps_.is_small(sweep_(Choose::pessimistic_bound).outwards));
  context_.has_used_margin |= is_proven;
  return is_proven;
}

// Each evaluation needs a factorisation, so converge the pessimistic bound first. Its best policy
// never lingers.
PolicyProofs::Result PolicyProofs::solve_by_factors() {
  constexpr int optimistic_policies = 8;
  const int sweeps_a_policy = is_chain_ ? 1 : 12;  // which cost less than its factors
  Factors factors(component_, sweeps_.states(), context_.thresholds.linear);
  for (int policy = 0;; ++policy) {
    if (policy == first_policies || !factors.evaluate(solution_, sweeps_.margin()))
      return Result::undecided;
    if (sweeps_.is_small(sweep_(Choose::pessimistic_bound).of_pessimistic_bound) && policy > 0)
      break;
    for (int k = 0; k < sweeps_a_policy; ++k) sweep_(Choose::nothing);
    sweep_(Choose::pessimistic_bound);
  }
  const ComponentSolution pessimistic = solution_;
  const double widest_allowed = 16 * widest();
  for (int policy = 0; policy < optimistic_policies && widest() <= widest_allowed; ++policy) {
    context_.has_needed_factors = true;
    if (improve_or_prove()) return Result::proven;
    if (!factors.evaluate(solution_, sweeps_.margin())) break;
  }
  if (graph_.comm().size() > 1) return Result::undecided;
  solution_ = pessimistic;
  return settle_ties(16 * sweeps_.margin());  // wider plateaus, since each try factorises too
}

double PolicyProofs::widest() const {
  double most = 0;
  for (const Index state : sweeps_.states()) most = std::max(most, solution_.values[state].width());
  return graph_.group().max(most);
}

// Howard's policy iteration on the equations of the sweeps, one of which then gives the proof.
PolicyProofs::Result PolicyProofs::iterate_policies(std::int64_t most) {
  for (std::int64_t policy = 0; policy < most; ++policy) {
    if (!elimination_->evaluate(solution_, sweeps_.margin(), budget_)) return failure();
    if (improve_or_prove()) return Result::proven;
    // Sweeps cost less than an evaluation, and two more save about half the policies.
    sweep_(Choose::nothing);
    sweep_(Choose::optimistic_bound);
  }
  return Result::undecided;
}

// For a process so slow that no margin fits: a policy is optimal if every other row is worse.
PolicyProofs::Result PolicyProofs::find_exact_optimum(std::int64_t turn) {
  // A gain that is too small to prove still adds up over a long stay, so it is taken on trust.
  int on_trust = 16;
  for (std::int64_t policy = 0; policy < first_policies * turn; ++policy) {
    if (!elimination_->evaluate(solution_, 0, budget_)) return failure();
    const auto [has_switched, has_tie] = switch_rows(false);
    if (has_switched) continue;
    if (!has_tie) return Result::proven;
    if (on_trust-- <= 0 || !switch_rows(true).has_switched) return settle_ties(sweeps_.margin());
  }
  return Result::undecided;
}

// To rows that are better for certain, or else by the middles of their bounds.
PolicyProofs::Switches PolicyProofs::switch_rows(bool by_middles) {
  Switches found;
  for (const Index state : sweeps_.states()) {
    const Index chosen = solution_.policy[state];
    const auto bounds_by = [&](Index row) {
      const Pair sum = component_.value_of(row, solution_.values);
      return bounds_of(by_middles ? widened(pair_of(exactly(bounds_of(sum).middle())), 0x1p-50)
                                  : widened(sum, context_.rounding));
    };
    Bounds value = by_middles ? bounds_by(chosen) : solution_.values[state];
    for (const Index row : graph_.rows_of(state)) {
      if (row == chosen || is_same_row(row, chosen)) continue;
      const Bounds other = bounds_by(row);
      found.has_tie |= other.low <= value.high && value.low <= other.high;
      if (objective_.maximize ? other.low <= value.high : other.high >= value.low) continue;
      solution_.policy[state] = row;
      value = other;
      found.has_switched = true;
    }
  }
  return found;
}

PolicyProofs::Result PolicyProofs::settle_ties(double margin) {
  auto values = bound_over_plateaus(component_, sweeps_.states(), solution_.values, margin,
                                    objective_, context_);
  if (!values) return Result::undecided;
  solution_.values = std::move(*values);
  context_.has_used_margin = true;
  return Result::proven;
}

bool PolicyProofs::is_same_row(Index a, Index b) const {
  const Exit &first = component_.exits[a], &second = component_.exits[b];
  const auto chances = [&](Index row) {
    return graph_.probability.subspan(graph_.first_transition[row],
                                      graph_.transitions_of(row).size());
  };
  return first.reward == second.reward && first.probability == second.probability &&
         first.value == second.value &&
         std::ranges::equal(graph_.successors_of_row(a), graph_.successors_of_row(b)) &&
         std::ranges::equal(chances(a), chances(b));
}

}  // namespace dist::markov
