#include "vi/improver.hpp"

#include <fmt/core.h>

#include <cmath>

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
  watchdog_ = method_ == Method::policy_iteration ? Watchdog(8, 0.5) : Watchdog(200, 1.0);
}

bool Improver::improve(const Residual& residual, double wanted) {
  const double width = residual.change.width();
  // Written so that an overflow, and a width too small to divide by, end the run too.
  if (!std::isnormal(width) || !(width > residual.rounding / 2)) return false;
  if (steps_++ == 0) first_width_ = width;

  if (watchdog_.barks_at(residual)) {
    const bool noise = width <= Watchdog::noise_factor * residual.rounding;
    if (method_ == Method::value_iteration) {
      if (noise) return false;
    } else if (noise) {
      use(Method::value_iteration, "finishing with value-iteration: the rest is near rounding");
    } else {
      retreat();
    }
  }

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
    forcing_ /= 30;
    if (forcing_ < 1e-3 && precision_ == Precision::float32) {
      precision_ = Precision::float64;
      solver_.reset();
    }
    hooks_.on_decision(fmt::format(
        "the bound has stalled: evaluating policies to {:.0e} of the residual", forcing_));
  } else if (method_ != Method::modified_policy || period_ > 1 ||
             iterate_.criterion() != Criterion::discounted) {
    use(Method::value_iteration, "switching to value-iteration: the bound has stopped falling");
  }
}

// Returns whether the values were replaced, which takes the place of a step.
bool Improver::order_and_estimate(const Residual& residual) {
  if (order_) return false;
  const bool estimate = !warm_start_ && residual.change.width() > first_width_ / 10;
  order_ = order_states(iterate_, estimate);
  return estimate;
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
  const double share = std::min(forcing_, std::max(std::sqrt(residual.switched), 0.01));
  const double goal = share * residual.change.width();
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
  if (order_and_estimate(residual)) return;
  Exchange& exchange = iterate_.exchange();
  iterate_.advance(1, iterate_.discount() * shift_for(level_of(residual)));
  for (int sweep = 0; sweep < sweeps_per_backup || sweep % period_ != 0; ++sweep) {
    if (sweep % period_ == 0) exchange.share(iterate_.slots());
    mdp::sweep_in_place(exchange.model(), exchange.slots(), *order_, iterate_.discount(),
                        iterate_.surcharge(), iterate_.slots());
  }
}

void Improver::modified_policy(const Residual& residual, double wanted) {
  const double width = residual.change.width();
  const double level = level_of(residual);
  // A constant in the residual only shifts the values, unless some of them are stale or fixed.
  const bool free = period_ == 1 && iterate_.criterion() != Criterion::total;
  // Policy iteration's set-up and products cost about as much as this many sweeps, and gain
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
  if (!automatic_) return;

  // One slow policy may be an accident of the start.
  constexpr int patience = 40;
  slow_steps_ = outcome.gave_up ? slow_steps_ + 1 : 0;
  if (slow_steps_ == 2) {
    use(Method::policy_iteration,
        fmt::format("switching to policy-iteration: a sweep keeps {:.1f}% of the residual",
                    100 * outcome.rate));
  } else if (steps_ >= patience && width > 1e3 * wanted) {
    use(Method::policy_iteration,
        fmt::format("switching to policy-iteration: the end is far after {} steps", steps_));
  }
}

void Improver::policy_iteration(const Residual& residual, double wanted) {
  if (order_and_estimate(residual)) return;
  if (!solver_) solver_ = PolicySolver::create(iterate_, *order_, precision_);
  const double level = level_of(residual);
  const PolicySolver::Outcome outcome = solver_->improve({.centre = level,
                                                          .width = residual.change.width(),
                                                          .goal = goal_for(residual, wanted),
                                                          .relaxation = relaxation_});
  if (!outcome.improved) {
    strengthen_solver(residual);
    return;
  }
  if (iterate_.criterion() == Criterion::average) {
    gain_ = outcome.gain;
    mdp::Interval range;
    for (const double value : iterate_.values()) range.include(value);
    iterate_.advance(0, -iterate_.exchange().hull(range).middle());
  } else if (level != 0) {
    iterate_.advance(0, shift_for(level));
  }
  if (!outcome.reached_goal && precision_ == Precision::float32) {
    hooks_.on_decision("evaluating policies in float64: float32 converges too slowly");
    precision_ = Precision::float64;
    solver_.reset();
  }
}

// After an evaluation that failed. A plain step stands in for it.
void Improver::strengthen_solver(const Residual& residual) {
  solver_.reset();
  if (precision_ == Precision::float32) {
    hooks_.on_decision("evaluating policies in float64: BiCGStab failed in float32");
    precision_ = Precision::float64;
  } else if (relaxation_ > 0) {
    hooks_.on_decision("preconditioning with symmetric Gauss-Seidel: BiCGStab failed");
    relaxation_ = 0;
  } else {
    automatic_ = false;
    use(Method::modified_policy, "switching to modified-policy: BiCGStab keeps failing");
  }
  value_iteration(residual);
}

}  // namespace dist::vi
