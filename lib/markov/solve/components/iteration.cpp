// Sweeps suit a component that is left quickly, and elimination one that fills in little. Neither
// is known beforehand, so the two take turns, with budgets that double. In between, a large
// component gets one try each of its increments, of factors and of the total criterion.

#include "markov/solve/components/iteration.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/units.hpp"
#include "markov/solve/components/by_increments.hpp"
#include "markov/solve/components/by_total.hpp"
#include "markov/solve/components/policy_proofs.hpp"
#include "markov/solve/components/whole.hpp"
#include "markov/solve/methods/extrapolation.hpp"
#include "markov/solve/progress.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::markov {
namespace {

using Choose = Sweeps::Choose;
using Result = PolicyProofs::Result;

constexpr std::int64_t first_sweeps = 8;
// With choices, a dissection costs about as much as the turns before this one.
constexpr std::int64_t turn_of_factors = 4;
// An operation of an elimination takes about as long as this many of a sweep.
constexpr std::int64_t slowness_of_elimination = 16;
constexpr double most_growth = 4;

// In proportion, unless underflow has blurred both ends.
double spread_of(Bounds value) {
  return value.high < infinity ? value.width() / (value.low + 1e30 * underflow) : 0;
}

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
        is_alone_(graph_.comm().size() == 1),
        is_chain_(!graph_.group().any(graph_.rows() != graph_.states())),
        proofs_(component, objective, context, solution, sweeps_, is_chain_,
                [this](Choose choose) { return sweep(choose); }) {}
  Iteration(const Iteration&) = delete;

  void run() {
    constexpr double few_increments = 128;
    const Thresholds& thresholds = context_.thresholds;
    const bool is_large = graph_.total_states > thresholds.small_chain;
    bool is_done =
        !is_large && is_alone_ && is_chain_ && thresholds.may_solve_directly && solve_directly(1);
    is_done = is_done || sweep_while_fast() || (is_large && repeat_factors()) ||
              ((is_large || has_filled_in_) && thresholds.may_follow_increments &&
               by_increments(few_increments));
    for (std::int64_t turn = 1; !is_done; turn *= 2) {
      is_done =
          (thresholds.may_solve_directly &&
           (is_alone_ ? solve_directly(turn) : solve_together(turn))) ||
          (is_large && thresholds.may_solve_as_total && turn == factors_turn() && as_total()) ||
          sweep_and_extrapolate(turn);
    }
    if (!is_absolute_ && is_beyond_margins()) sharpen();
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
    if (sweeps_done_++ >= context_.max_sweeps) {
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

  bool by_increments(double most_sweeps) {
    const auto left = static_cast<double>(context_.max_sweeps - sweeps_done_);
    return is_chain_ &&
           solve_by_increments(component_, sweeps_.states(), std::min(most_sweeps, left / 2),
                               context_, solution_.values);
  }

  // Bounds that will not do are still a good start.
  bool as_total() {
    if (!solve_as_total(component_, sweeps_.states(), objective_, context_, solution_))
      return false;
    is_absolute_ = context_.allows_absolute_bounds || relative_width() <= context_.accuracy();
    context_.has_used_margin |= is_absolute_;
    for (Bounds& value : std::span{solution_.values}.first(is_absolute_ ? 0 : graph_.slots.count))
      value = value.width() > 0 ? exactly(value.middle()) : value;
    return is_absolute_;
  }

  double relative_width() const {
    double most = 0;
    for (const Index state : sweeps_.states())
      most = std::max(most, spread_of(solution_.values[state]));
    return graph_.group().max(most);
  }

  // Whether paths are so long that even the least margin would leave the bounds too wide.
  bool is_beyond_margins() const {
    const double width = relative_width();
    if (width * 4 * context_.rounding <= sweeps_.margin() * context_.tolerance / 2) return false;
    double inherited = 0;
    for (const Exit& exit : component_.exits)
      inherited = std::max(inherited, spread_of(exit.value));
    return width > 2 * graph_.group().max(inherited) &&
           context_.tolerance > 1e3 * context_.rounding;
  }

  // Gives the methods that need no margin some seconds.
  void sharpen() {
    constexpr double most_work = 1 << 28;
    const ComponentSolution proven = solution_;
    const double transitions = graph_.group().sum(graph_.transitions());
    const auto exactly_solved = [](Iteration& iteration, double work) {
      iteration.proofs_.prepare_elimination(static_cast<std::int64_t>(work));
      return iteration.proofs_.find_exact_optimum(1) == Result::proven;
    };
    for (double work = most_work / 64; work <= most_work; work *= 4) {
      if (by_increments(slowness_of_elimination * work / 4 / transitions)) return;
      if (!context_.thresholds.may_solve_directly) continue;
      const double before = relative_width();
      const bool is_solved =
          is_alone_ ? exactly_solved(*this, work)
                    : whole().attempt(solution_, [&](const Component& all, ComponentSolution& its) {
                        Iteration iteration(all, objective_, context_, its);
                        if (!iteration.keeps_policy()) iteration.sweep(Choose::pessimistic_bound);
                        return exactly_solved(iteration, work);
                      });
      if (is_solved && relative_width() <= before) return;
      solution_ = proven;
      if (is_solved || (is_alone_ && !proofs_.is_exhausted())) return;
    }
  }

  WholeComponent& whole() {
    if (!whole_) whole_.emplace(component_, sweeps_.states(), context_);
    return *whole_;
  }

  // Factors gain less from more ranks than sweeps do.
  std::int64_t factors_turn() const {
    return (is_chain_ ? 1 : turn_of_factors) << (std::bit_width(graph_.comm().size() - 1U) + 1) / 2;
  }

  // Leaves the values as they were, unless it succeeds.
  bool solve_directly(std::int64_t turn) {
    const auto phase = graph_.comm().phase(Profile::Phase::evaluate);
    const std::int64_t least = context_.thresholds.least_elimination_budget;
    // What fills in at first mostly goes on so, and then gets no more time than the sweeps have
    // had.
    const std::int64_t share = has_filled_in_ ? turn / slowness_of_elimination : turn;
    const std::int64_t of_a_policy =
        std::int64_t{graph_.transitions()} * graph_.states() / graph_.rows();
    // With a least budget of 0, only later turns eliminate.
    proofs_.prepare_elimination(least == 0 ? turn / (2 * turn_of_factors) * (1 << 20)
                                           : share * std::max(least, first_sweeps * of_a_policy));
    const ComponentSolution before = solution_;
    if (!keeps_policy()) sweep(Choose::optimistic_bound);
    const ComponentSolution start = solution_;
    // At the least margin, a wider one has already given bounds that were too wide.
    const bool is_exact_first = is_chain_ || sweeps_.margin() > context_.margin;
    Result result =
        least > 0 && share < 2 && has_filled_in_ ? Result::too_costly : Result::undecided;
    for (const bool is_exact : {is_exact_first, !is_exact_first}) {
      if (result != Result::undecided) break;
      solution_ = start;
      result = is_exact ? proofs_.find_exact_optimum(turn)
                        : proofs_.iterate_policies(PolicyProofs::first_policies + turn);
    }
    has_filled_in_ |= result == Result::too_costly;
    if (result == Result::too_costly && turn == factors_turn()) {
      solution_ = start;
      result = proofs_.solve_by_factors();
    }
    if (result != Result::proven) solution_ = before;
    return result == Result::proven;
  }

  // Ranks share the factors. Elimination proves more, so one rank tries it too, with turns that are
  // fewer by as much as the sweeps are faster.
  bool solve_together(std::int64_t turn) {
    const auto phase = graph_.comm().phase(Profile::Phase::evaluate);
    const int doublings = std::bit_width(graph_.comm().size() - 1U);
    if (turn == factors_turn()) {
      const ComponentSolution before = solution_;
      if (!keeps_policy()) sweep(Choose::optimistic_bound);
      if (proofs_.solve_by_factors() == Result::proven) return true;
      solution_ = before;
    }
    const std::int64_t own_turn = turn >> (doublings + 1);
    if (own_turn == 0) return false;
    return whole().attempt(solution_, [&](const Component& all, ComponentSolution& solution) {
      Iteration iteration(all, objective_, context_, solution);
      iteration.has_filled_in_ = has_filled_in_;
      const bool is_solved = iteration.solve_directly(own_turn);
      has_filled_in_ = iteration.has_filled_in_;
      return is_solved;
    });
  }

  bool repeat_factors() {
    if (!context_.is_repeating || !graph_.group().any(context_.has_needed_factors)) return false;
    const auto phase = graph_.comm().phase(Profile::Phase::evaluate);
    const ComponentSolution before = solution_;
    if (!is_chain_) sweep(Choose::pessimistic_bound);
    context_.has_needed_factors = proofs_.solve_by_factors() == Result::proven;
    if (!context_.has_needed_factors) solution_ = before;
    return context_.has_needed_factors;
  }

  // A greedy policy might circle for ever among costs that the values do not show yet.
  bool keeps_policy() const {
    return is_chain_ || (!objective_.is_probability && !objective_.maximize);
  }

  const Component& component_;
  const Block& graph_;
  const Objective& objective_;
  SolverContext& context_;
  ComponentSolution& solution_;
  Sweeps sweeps_;
  bool is_alone_;
  bool is_chain_;
  bool is_absolute_ = false;
  bool has_filled_in_ = false;
  std::int64_t sweeps_done_ = 0;  // by all ranks together, unlike those of the context
  PolicyProofs proofs_;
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
