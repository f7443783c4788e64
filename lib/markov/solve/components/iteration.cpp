// Sweeps suit a component that is left quickly, and elimination one that fills in little. Neither
// is known beforehand, so the two take turns, with budgets that double.

#include "markov/solve/components/iteration.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/units.hpp"
#include "markov/solve/certificates/elimination.hpp"
#include "markov/solve/certificates/plateaus.hpp"
#include "markov/solve/certificates/sweeps.hpp"
#include "markov/solve/components/whole.hpp"
#include "markov/solve/methods/extrapolation.hpp"
#include "markov/solve/methods/factors.hpp"
#include "markov/solve/progress.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::markov {
namespace {

using Choose = Sweeps::Choose;

constexpr std::int64_t first_sweeps = 8;
constexpr int first_policies = 64;
// With choices, a dissection costs about as much as the turns before this one.
constexpr std::int64_t turn_of_factors = 4;
constexpr double most_growth = 4;

class Iteration {
 public:
  Iteration(const Component& component, const Objective& objective, SolverContext& context,
            ComponentSolution& solution)
      : component_(component),
        graph_(component.graph),
        objective_(objective),
        context_(context),
        solution_(solution),
        sweeps_(component, objective, context, solution),
        is_chain_(!graph_.group().any(graph_.rows() != graph_.states())),
        first_sweep_(context.sweeps) {}

  void run() {
    const bool is_alone = graph_.comm().size() == 1;
    const bool may_solve_directly = context_.thresholds.may_solve_directly;
    bool is_done = is_alone && may_solve_directly && is_chain_ &&
                   graph_.states() <= context_.thresholds.small_chain && solve_directly(1);
    is_done = is_done || sweep_while_fast();
    for (std::int64_t turn = 1; !is_done; turn *= 2) {
      is_done = (may_solve_directly && (is_alone ? solve_directly(turn) : solve_together(turn))) ||
                sweep_and_extrapolate(turn);
    }
    if (!objective_.is_probability) return;
    for (const Index state : sweeps_.states()) {
      Bounds& value = solution_.values[state];
      value = {std::min(value.low, 1 - 0x1p-53), std::min(value.high, 1.0)};
    }
  }

  void leave_guesses() const {
    for (const Index state : sweeps_.states())
      component_.origin[state] = open_with(solution_.values[state]);
  }

 private:
  Sweeps::Moves sweep(Choose choose) {
    if (context_.sweeps - first_sweep_ >= context_.max_sweeps) {
      throw AgreedError(Error(
          ExitStatus::not_converged, "",
          fmt::format(
              "stopped at the cap of {}: no bound is proven yet for a strongly connected component",
              counted(context_.max_sweeps, "iteration")),
          "raise --max-iterations, or loosen --tolerance"));
    }
    return sweeps_.sweep(choose);
  }

  // Returns the last sweep's move, or nothing once the bounds are proven.
  std::optional<double> sweep_for(std::int64_t count) {
    double move = 0;
    for (std::int64_t done = 0; done < count; ++done) {
      move = sweep(Choose::nothing).any;
      if (sweeps_.is_small(move) && sweeps_.is_small(sweep(Choose::pessimistic_bound).any)) {
        context_.has_used_margin = true;
        return std::nullopt;
      }
    }
    return move;
  }

  // Goes on for as long as every few sweeps quarter the moves.
  bool sweep_while_fast() {
    std::optional<double> move = sweep_for(first_sweeps / 2);
    for (double earlier = infinity; move && *move < earlier / 4;) {
      earlier = std::min(*move, 4.0);  // a value that first leaves 0 moves by any factor
      move = sweep_for(first_sweeps / 2);
    }
    return !move;
  }

  bool sweep_and_extrapolate(std::int64_t turn) {
    // Longer gaps between the iterates leave fewer modes in their differences.
    const auto gap = static_cast<std::int64_t>(2 * std::sqrt(turn));
    Extrapolation extrapolation(graph_.comm(), sweeps_.states());
    std::vector<Bounds> before;
    std::optional<double> move;
    for (std::int64_t done = 0; done < 2 * first_sweeps * turn;
         done += gap * Extrapolation::iterates) {
      for (std::size_t k = 0; k < Extrapolation::iterates; ++k) {
        move = sweep_for(gap);
        if (!move) return true;
        extrapolation.record(solution_.values);
      }
      before = solution_.values;
      extrapolation.apply(solution_.values);
      graph_.layout->share(solution_.values);
      const std::optional<double> next_move = sweep_for(gap);
      if (!next_move) return true;
      // A change of policy can make the guess a bad one.
      if (!(*next_move < most_growth * *move)) solution_.values = before;
    }
    return false;
  }

  // Leaves the values as they were, unless it succeeds.
  bool solve_directly(std::int64_t turn) {
    const auto phase = graph_.comm().phase(Profile::Phase::evaluate);
    if (!elimination_) elimination_.emplace(component_, sweeps_.states(), context_);
    const std::int64_t least = context_.thresholds.least_elimination_budget;
    // With a least budget of 0, only later turns eliminate.
    budget_ = least == 0 ? turn / (2 * turn_of_factors) * (1 << 20)
                         : turn * std::max(least, first_sweeps * graph_.transitions());
    const ComponentSolution before = solution_;
    if (!keeps_policy()) sweep(Choose::optimistic_bound);
    const ComponentSolution start = solution_;
    // At the least margin, a wider one has already given bounds that were too wide.
    const bool is_exact_first = is_chain_ || sweeps_.margin() > context_.margin;
    Result result = Result::undecided;
    for (const bool is_exact : {is_exact_first, !is_exact_first}) {
      if (result != Result::undecided) break;
      solution_ = start;
      result = is_exact ? find_exact_optimum(turn) : iterate_policies(first_policies + turn);
    }
    if (result == Result::too_costly && turn == (is_chain_ ? 1 : turn_of_factors)) {
      solution_ = start;
      result = solve_by_factors();
    }
    if (result != Result::proven) solution_ = before;
    return result == Result::proven;
  }

  // Ranks share the factors. Elimination proves more, so one rank tries it too, with turns that are
  // fewer by as much as the sweeps are faster.
  bool solve_together(std::int64_t turn) {
    const auto phase = graph_.comm().phase(Profile::Phase::evaluate);
    const int doublings = std::bit_width(graph_.comm().size() - 1U);
    // Factors gain less from more ranks than sweeps do.
    if (turn == (is_chain_ ? 1 : turn_of_factors) << (doublings + 1) / 2) {
      const ComponentSolution before = solution_;
      if (!keeps_policy()) sweep(Choose::optimistic_bound);
      if (solve_by_factors() == Result::proven) return true;
      solution_ = before;
    }
    const std::int64_t own_turn = turn >> (doublings + 1);
    if (own_turn == 0) return false;
    if (!whole_) whole_.emplace(component_, sweeps_.states(), context_);
    return whole_->attempt(solution_, [&](const Component& whole, ComponentSolution& solution) {
      return Iteration(whole, objective_, context_, solution).solve_directly(own_turn);
    });
  }

  // A greedy policy might circle for ever among costs that the values do not show yet.
  bool keeps_policy() const {
    return is_chain_ || (!objective_.is_probability && !objective_.maximize);
  }

  enum class Result { proven, undecided, too_costly };

  Result failure() const {
    return elimination_->is_exhausted() ? Result::too_costly : Result::undecided;
  }

  // Only a policy that is greedy for the pessimistic bound is sure to earn it.
  bool improve_or_prove() {
    const bool is_proven =
        sweeps_.is_small(sweep(Choose::optimistic_bound).outwards) &&
        (is_chain_ || sweeps_.is_small(sweep(Choose::pessimistic_bound).outwards));
    context_.has_used_margin |= is_proven;
    return is_proven;
  }

  // Each evaluation needs a factorisation, so converge the pessimistic bound first. Its best policy
  // never lingers.
  Result solve_by_factors() {
    constexpr int optimistic_policies = 8;
    Factors factors(component_, sweeps_.states(), context_.thresholds.linear);
    for (int policy = 0;; ++policy) {
      if (policy == first_policies || !factors.evaluate(solution_, sweeps_.margin()))
        return Result::undecided;
      if (sweeps_.is_small(sweep(Choose::pessimistic_bound).of_pessimistic_bound) && policy > 0)
        break;
      sweep(Choose::nothing);
      sweep(Choose::pessimistic_bound);
    }
    const ComponentSolution pessimistic = solution_;
    const double widest_allowed = 16 * widest();
    for (int policy = 0; policy < optimistic_policies && widest() <= widest_allowed; ++policy) {
      if (improve_or_prove()) return Result::proven;
      if (!factors.evaluate(solution_, sweeps_.margin())) break;
    }
    if (graph_.comm().size() > 1) return Result::undecided;
    solution_ = pessimistic;
    return settle_ties(16 * sweeps_.margin());  // wider plateaus, since each try factorises too
  }

  double widest() const {
    double most = 0;
    for (const Index state : sweeps_.states())
      most = std::max(most, solution_.values[state].width());
    return graph_.group().max(most);
  }

  // Howard's policy iteration on the equations of the sweeps, one of which then gives the proof.
  Result iterate_policies(std::int64_t most) {
    for (std::int64_t policy = 0; policy < most; ++policy) {
      if (!elimination_->evaluate(solution_, sweeps_.margin(), budget_)) return failure();
      if (improve_or_prove()) return Result::proven;
      // Sweeps cost less than an evaluation, and two more save about half the policies.
      sweep(Choose::nothing);
      sweep(Choose::optimistic_bound);
    }
    return Result::undecided;
  }

  // For a process so slow that no margin fits: a policy is optimal if every other row is worse.
  Result find_exact_optimum(std::int64_t turn) {
    for (std::int64_t policy = 0; policy < first_policies * turn; ++policy) {
      if (!elimination_->evaluate(solution_, 0, budget_)) return failure();
      bool has_switched = false, has_tie = false;
      for (const Index state : sweeps_.states()) {
        const Index chosen = solution_.policy[state];
        const Bounds value = solution_.values[state];
        for (const Index row : graph_.rows_of(state)) {
          if (row == chosen || is_same_row(row, chosen)) continue;
          const Bounds other =
              bounds_of(widened(component_.value_of(row, solution_.values), context_.rounding));
          if (objective_.maximize ? other.low > value.high : other.high < value.low) {
            solution_.policy[state] = row;
            has_switched = true;
          }
          has_tie |= other.low <= value.high && value.low <= other.high;
        }
      }
      if (!has_switched) return has_tie ? settle_ties(sweeps_.margin()) : Result::proven;
    }
    return Result::undecided;
  }

  Result settle_ties(double margin) {
    auto values = bound_over_plateaus(component_, sweeps_.states(), solution_.values, margin,
                                      objective_, context_);
    if (!values) return Result::undecided;
    solution_.values = std::move(*values);
    context_.has_used_margin = true;
    return Result::proven;
  }

  bool is_same_row(Index a, Index b) const {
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

  const Component& component_;
  const Block& graph_;
  const Objective& objective_;
  SolverContext& context_;
  ComponentSolution& solution_;
  Sweeps sweeps_;
  bool is_chain_;
  std::int64_t first_sweep_;
  std::optional<Elimination> elimination_;
  std::int64_t budget_ = 0;
  std::optional<WholeComponent> whole_;
};

}  // namespace

void iterate(const Component& component, const Objective& objective, SolverContext& context,
             ComponentSolution& solution) {
  const auto phase = component.graph.comm().phase(Profile::Phase::sweep);
  Iteration iteration(component, objective, context, solution);
  keeping_work(context, [&] { iteration.leave_guesses(); }, [&] { iteration.run(); });
}

}  // namespace dist::markov
