#include "vi/improver.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "mdp/in_place.hpp"
#include "vi/ordering.hpp"

namespace dist::vi {

using Precision = PolicySolver::Precision;

Improver::Improver(Iterate& iterate, const Options& options, const Hooks& hooks, bool warm_start)
    : iterate_(iterate),
      hooks_(hooks),
      automatic_(options.method == Method::automatic),
      warm_start_(warm_start),
      period_(options.comm_period.value_or(1)),
      // A periodic chain's residual never narrows unless each step stays put in part.
      damping_(iterate.criterion() == Criterion::average ? 0.75 : 1.0) {
  const bool average = iterate.criterion() == Criterion::average;
  if (average && period_ > 1) {
    period_ = 1;
    hooks_.on_decision("exchanging after every sweep: stale values would distort the gain");
  }
  if (automatic_) {
    use(Method::modified_policy,
        "starting with modified-policy, which needs no set-up, to see how fast the chain mixes");
  } else if (average && options.method == Method::gauss_seidel) {
    use(Method::value_iteration,
        "using value-iteration: in-place sweeps need not converge under the average criterion");
  } else {
    use(options.method, {});
  }
}

void Improver::use(Method method, std::string_view reason) {
  if (!reason.empty()) hooks_.on_decision(reason);
  method_ = method;
  sweeps_.reset();
  solver_.reset();
  forget_progress();
}

void Improver::forget_progress() {
  least_width_ = mdp::infinity;
  watchdog_ = method_ == Method::policy_iteration ? Watchdog(5, 0.5) : Watchdog(200, 1.0);
}

bool Improver::improve(Residual residual, double wanted) {
  const double width = residual.change.width();
  // Written so that an overflow, and a width too small to divide by, end the run too.
  if (!std::isnormal(width) || !(width > residual.rounding / 2)) return false;
  if (steps_++ == 0) first_width_ = width;

  const Watchdog::Verdict verdict = watchdog_.judge(residual);
  if (verdict == Watchdog::Verdict::creeping && method_ == Method::policy_iteration &&
      forcing_ > 2e-3) {
    retreat();
  } else if (verdict == Watchdog::Verdict::stuck) {
    const bool noise = width <= Watchdog::noise_factor * residual.rounding;
    if (method_ == Method::value_iteration) {
      if (noise) return false;
    } else if (noise) {
      use(Method::value_iteration, "finishing with value-iteration: the rest is near rounding");
    } else {
      retreat();
    }
  }

  if (automatic_ && method_ == Method::modified_policy) reconsider(residual, wanted);
  if (method_ == Method::gauss_seidel || method_ == Method::policy_iteration) {
    residual = prepare_order(residual).value_or(residual);
  }
  if (!std::isnormal(residual.change.width())) return true;  // the estimate was exact

  switch (method_) {
    case Method::gauss_seidel: gauss_seidel(residual); break;
    case Method::modified_policy: modified_policy(residual, wanted); break;
    case Method::policy_iteration: policy_iteration(residual, wanted); break;
    default: value_iteration(residual);
  }
  return true;
}

// Exact policy iteration ends, and value iteration converges from anywhere.
void Improver::retreat() {
  if (method_ == Method::policy_iteration && forcing_ > 1e-8) {
    forcing_ /= 10;
    if (forcing_ < 5e-4) use_float64("float32 has too few digits for the next goal");
    hooks_.on_decision(fmt::format(
        "the bound has stalled: evaluating policies to {:.0e} of the residual", forcing_));
  } else {
    use(Method::value_iteration, "switching to value-iteration: the bound has stopped falling");
  }
}

// Slow sweeps alone do not call for policy iteration: while many states still change their action,
// rough and cheap evaluations serve as well, and the final policy may mix faster.
void Improver::reconsider(Residual& residual, double wanted) {
  constexpr double settled = 0.01;
  constexpr double sweeps_worth_factors = 250;
  constexpr int patience = 40;
  const auto switch_because = [&](const std::string& reason) {
    use(Method::policy_iteration, "switching to policy-iteration: " + reason);
  };
  const std::string slow = fmt::format("a sweep keeps {:.1f}% of the residual", 100 * last_rate_);
  if (const auto estimated = is_slow_ ? prepare_order(residual) : std::nullopt) {
    residual = *estimated;
    switch_because(slow + ", and the model leads to a goal");
  } else if (is_slow_ && residual.switched < settled &&
             std::pow(last_rate_, sweeps_worth_factors) > wanted / residual.change.width()) {
    switch_because(slow + ", and the policy has nearly settled");
  } else if (steps_ > patience && residual.change.width() > 1e3 * wanted) {
    switch_because(fmt::format("the end is still far after {} steps", patience));
  }
}

// Chooses the order of sweeps, once. If it also replaces the values by an estimate, it returns
// their residual.
std::optional<Residual> Improver::prepare_order(const Residual& residual) {
  if (order_) return std::nullopt;
  const Criterion criterion = iterate_.criterion();
  order_.emplace(iterate_.values().size());
  std::optional<GoalOrder> found = order_from_goals(iterate_.exchange(), criterion);
  std::optional<Residual> estimated;

  if (found && !warm_start_ && residual.change.width() > first_width_ / 10) {
    const Scratch<double> before(iterate_.values().begin(), iterate_.values().end());
    estimate_values(iterate_, *found);
    estimated = iterate_.back_up();
    // A goal that cannot be held after all shows as values that are much too low.
    const double level = criterion == Criterion::average ? found->goal_cost : 0;
    if (criterion != Criterion::total && !(estimated->change.high - level <= 5 * first_width_)) {
      std::ranges::copy(before, iterate_.values().begin());
      iterate_.back_up();
      found.reset();
      estimated.reset();
    }
  }
  if (found) {
    hooks_.on_decision("sweeping outwards from the goal");
    order_ = std::move(found->states);
  } else {
    std::iota(order_->begin(), order_->end(), 0);
  }
  return estimated;
}

// The part of TV - V that all states have in common.
double Improver::level_of(const Residual& residual) const {
  if (iterate_.criterion() != Criterion::average) return residual.change.nearest(0);
  return residual.change.nearest(gain_.value_or(residual.change.middle()));
}

// What that part adds to every value in the end.
double Improver::shift_for(double level) const {
  return iterate_.discount() < 1 ? level / (1 - iterate_.discount()) : 0.0;
}

// While many states still change their action, precise values of this policy are wasted.
double Improver::goal_for(const Residual& residual, double wanted) const {
  const double unsettled = evaluated_ ? std::sqrt(residual.switched) : 1.0;
  const double share = std::min(forcing_, std::max(unsettled, 0.01));
  // One state that has walked into a dear cycle must not loosen the goal for all the others.
  const double goal =
      share * std::clamp(least_width_, residual.change.width() / 100, residual.change.width());
  // A little further is cheaper than another step.
  return goal < 4 * wanted ? std::min(0.8 * wanted, residual.change.width() / 2) : goal;
}

void Improver::value_iteration(const Residual& residual) {
  if (iterate_.criterion() == Criterion::average) {
    iterate_.advance(damping_, -residual.backed_up.middle());
    return;
  }
  const double shift = iterate_.discount() * shift_for(level_of(residual));
  iterate_.advance(1, 0);
  for (int stale = 1; stale < period_; ++stale) {
    iterate_.back_up_locally();
    iterate_.advance(1, 0);
  }
  if (period_ == 1) iterate_.advance(1, shift);
}

void Improver::gauss_seidel(const Residual& residual) {
  constexpr int sweeps_per_backup = 8;
  iterate_.advance(1, iterate_.discount() * shift_for(level_of(residual)));
  for (int done = 0; done < sweeps_per_backup || done % period_ != 0; ++done)
    sweep(done % period_ == 0);
}

void Improver::sweep(bool exchange_first) {
  Exchange& exchange = iterate_.exchange();
  if (exchange_first) exchange.share(iterate_.slots());
  mdp::sweep_in_place(exchange.model(), exchange.slots(), *order_, {0, std::ssize(*order_)},
                      iterate_.discount(), iterate_.surcharge(), iterate_.slots());
}

void Improver::modified_policy(const Residual& residual, double wanted) {
  const double width = residual.change.width();
  const double level = level_of(residual);
  // A constant in the residual only shifts the values, unless some of them are stale or fixed.
  const bool free = period_ == 1 && iterate_.criterion() != Criterion::total;
  // Policy iteration from an estimate costs about as much as this many sweeps, and gains
  // little on a chain that narrows the residual much faster than the discount does.
  constexpr double sweeps_worth_a_switch = 60;
  const double too_slow =
      std::max(0.92 * iterate_.discount(), std::pow(wanted / width, 1 / sweeps_worth_a_switch));

  if (!sweeps_) sweeps_.emplace(iterate_);
  const PolicySweeps::Outcome outcome =
      sweeps_->improve({.centre = free ? residual.change.middle() : level,
                        .width = width,
                        .goal = goal_for(residual, wanted),
                        .damping = damping_,
                        .period = period_,
                        .most_sweeps = 50,
                        .slowest_rate = automatic_ ? too_slow : mdp::infinity});
  const bool average = iterate_.criterion() == Criterion::average;
  iterate_.advance(0, average ? -residual.backed_up.middle() : shift_for(level));
  is_slow_ = outcome.gave_up;
  evaluated_ = !outcome.gave_up;
  last_rate_ = outcome.rate;
}

void Improver::policy_iteration(const Residual& residual, double wanted) {
  if (!solver_) solver_ = PolicySolver::create(iterate_, *order_, precision_, leak_);
  // A few states that change their action step after step are a front, which policy iteration
  // moves by one state at a time, and a sweep in place by many.
  const bool front = residual.switched < 0.02 && residual.change.width() > 0.4 * least_width_ &&
                     iterate_.criterion() != Criterion::average;
  front_steps_ = front ? front_steps_ + 1 : 0;
  least_width_ = std::min(least_width_, residual.change.width());
  const double level = level_of(residual);
  const PolicySolver::Outcome outcome = solver_->improve({.centre = level,
                                                          .width = residual.change.width(),
                                                          .goal = goal_for(residual, wanted),
                                                          .relaxation = relaxed_ ? 0.9 : 0.0,
                                                          .most_steps = krylov_steps_});
  evaluated_ = outcome.reached_goal;
  if (!outcome.improved) {
    value_iteration(residual);
  } else if (iterate_.criterion() == Criterion::average) {
    gain_ = outcome.gain;
    mdp::Interval range;
    for (const double value : iterate_.values()) range.include(value);
    iterate_.advance(0, -iterate_.exchange().hull(range).middle());
  } else if (level != 0) {
    iterate_.advance(0, shift_for(level));
  }

  if (front_steps_ >= 3) sweep(true);

  if (!outcome.reached_goal) {
    strengthen_solver(outcome.improved);
  } else if (outcome.fell_short && residual.switched == 0 && leak_ > 1e-12) {
    // Short steps are welcome only while the policy may be one that never ends.
    use_float64("the chain mixes too slowly for float32");
    leak_ /= 30;
    solver_.reset();
  }
}

// After an evaluation that missed its goal. Symmetric Gauss-Seidel is the better preconditioner
// where steps scatter or are nearly sure, and relaxed factors where they diffuse over a grid. The
// two take turns, with ever more steps, until one succeeds.
void Improver::strengthen_solver(bool improved) {
  constexpr int most_steps = 400;
  if (krylov_steps_ < most_steps) {
    krylov_steps_ = std::max(2 * krylov_steps_, 50);
    if (krylov_steps_ == most_steps) use_float64("BiCGStab converges too slowly in float32");
  } else if (improved) {
    failures_ = 0;
  } else if (++failures_ == 2) {
    automatic_ = false;
    use(Method::modified_policy, "switching to modified-policy: BiCGStab keeps failing");
    return;
  }
  const mdp::Model& model = iterate_.exchange().model();
  const auto [transitions, rows] = iterate_.exchange().sum(model.transitions(), model.rows());
  relaxed_ = (!relaxed_ || improved) && transitions > 1.25 * rows;
  hooks_.on_decision(
      fmt::format("an evaluation missed its goal: trying up to {} steps with {}", krylov_steps_,
                  relaxed_ ? "relaxed incomplete factors" : "symmetric Gauss-Seidel"));
}

void Improver::use_float64(std::string_view reason) {
  if (precision_ == Precision::float64) return;
  hooks_.on_decision(fmt::format("evaluating policies in float64: {}", reason));
  precision_ = Precision::float64;
  solver_.reset();
}

}  // namespace dist::vi
