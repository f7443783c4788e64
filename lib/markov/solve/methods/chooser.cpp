#include "markov/solve/methods/chooser.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

namespace dist::markov {
namespace {

struct MethodEntry {
  Method method;
  std::unique_ptr<Updater> (*make)(const MethodInputs&);
  bool needs_order;
};

constexpr std::array method_table{
    MethodEntry{Method::value_iteration, make_value_iteration, false},
    MethodEntry{Method::gauss_seidel, make_gauss_seidel, true},
    MethodEntry{Method::modified_policy, make_modified_policy, false},
    MethodEntry{Method::policy_iteration, make_policy_iteration, true},
};

const MethodEntry& entry_of(Method method) {
  return *std::ranges::find(method_table, method, &MethodEntry::method);
}

// Values are worth more than an estimate from the goal once their residual is this share of the
// residual of V = 0.
constexpr double advanced_share = 0.1;
// A small residual can hide a poor policy. So a warm start must narrow its residual by this factor
// in this many iterations, or the estimate replaces it after all.
constexpr double trial_factor = 10;
constexpr int trial_iterations = 6;

}  // namespace

Chooser::Chooser(Iterate& iterate, const Options& options, DecisionLog log, bool warm_start)
    : iterate_(iterate),
      thresholds_(options.thresholds),
      log_(std::move(log)),
      is_automatic_(options.method == Method::automatic),
      period_(options.comm_period.value_or(1)),
      is_warm_(warm_start) {
  const bool has_gain = iterate.equation().has_gain;
  if (has_gain && period_ > 1) {
    period_ = 1;
    log_("exchanging after every sweep: stale values would distort the gain");
  }
  if (is_automatic_ && iterate.block().total_states <= thresholds_.small_states) {
    use(Method::policy_iteration, "using policy-iteration: the model is small");
  } else if (is_automatic_) {
    use(Method::modified_policy,
        "starting with modified-policy, which needs no set-up, to see how fast the chain mixes");
  } else if (has_gain && options.method == Method::gauss_seidel) {
    use(Method::value_iteration,
        "using value-iteration: in-place sweeps need not converge under the average criterion");
  } else {
    use(options.method, {});
  }
}

void Chooser::use(Method method, std::string_view reason) {
  if (!reason.empty()) log_(reason);
  method_ = method;
  updater_.reset();
  watchdog_.reset();
  last_report_ = {};
}

void Chooser::forget_progress() {
  if (updater_) watchdog_ = updater_->watch();
  on_trial_.reset();
}

bool Chooser::improve(Residual residual, double wanted) {
  const double width = residual.change.width();
  if (residual.is_noise() && residual.rounding > wanted / 4 && iterate_.use_precise_backups()) {
    return true;
  }
  // Written so that an overflow, and a width too small to divide by, end the run too.
  if (!std::isnormal(width) || !(width > residual.rounding / 2)) return false;
  ++steps_;
  if (watchdog_ && !respond_to(watchdog_->judge(residual), residual)) return false;

  if (is_automatic_ && method_ == Method::modified_policy) reconsider(residual, wanted);
  if (entry_of(method_).needs_order) find_order(residual);
  if (on_trial_ && steps_ == on_trial_->first + trial_iterations) {
    if (width * trial_factor > on_trial_->second) start_from_estimate(residual);
    on_trial_.reset();
  }
  if (!std::isnormal(residual.change.width())) return true;  // the estimate was exact

  if (!updater_) {
    static const Scratch<Index> no_order;
    updater_ =
        entry_of(method_).make({iterate_, thresholds_, log_, order_ ? *order_ : no_order, period_,
                                is_automatic_, goal_order_ ? goal_order_->mean_depth : 0});
    watchdog_ = updater_->watch();
  }
  const bool evaluates = method_ == Method::modified_policy || method_ == Method::policy_iteration;
  const auto phase =
      iterate_.group().comm().phase(evaluates ? Profile::Phase::evaluate : Profile::Phase::sweep);
  last_report_ = updater_->update(residual, wanted);
  // Values that an estimate from the goal is about to replace are not worth a backup.
  if (is_automatic_ && steps_ == 1 && !is_warm_ && last_report_.slow_rate &&
      last_report_.share_left > advanced_share) {
    reconsider(residual, wanted);
    // The estimate has changed the values, so this step counts even if no more can follow it.
    if (method_ != Method::modified_policy) improve(residual, wanted);
    return true;
  }
  if (last_report_.has_failed) {
    is_automatic_ = false;
    use(Method::modified_policy, "switching to modified-policy: the evaluations keep failing");
  }
  return true;
}

// Returns false if nothing is left to try. Value iteration converges from anywhere.
bool Chooser::respond_to(Watchdog::Verdict verdict, const Residual& residual) {
  if (verdict == Watchdog::Verdict::drifting) updater_->tighten(verdict);
  if (verdict != Watchdog::Verdict::stuck) return true;
  if (method_ == Method::value_iteration) return !residual.is_noise();
  if (residual.is_noise()) {
    use(Method::value_iteration, "finishing with value-iteration: the rest is near rounding");
  } else if (!updater_->tighten(verdict)) {
    use(Method::value_iteration, "switching to value-iteration: the bound has stopped falling");
  }
  return true;
}

// Slow sweeps alone do not call for policy iteration: while many states still change their action,
// rough and cheap evaluations serve as well, and the final policy may mix faster.
void Chooser::reconsider(Residual& residual, double wanted) {
  constexpr double settled = 0.01;  // the share of the states that still change their action
  constexpr double sweeps_worth_factors = 250;
  constexpr int patience = 40;
  constexpr double far = 1e3;
  const auto switch_because = [&](const std::string& reason) {
    use(Method::policy_iteration, "switching to policy-iteration: " + reason);
  };
  if (const std::optional<double> rate = last_report_.slow_rate) {
    const std::string slow = fmt::format("a sweep keeps {:.1f}% of the residual", 100 * *rate);
    if (find_order(residual)) return switch_because(slow + ", and the model leads to a goal");
    if (residual.switched < settled &&
        std::pow(*rate, sweeps_worth_factors * sweep_advantage(iterate_.block())) >
            wanted / residual.change.width()) {
      return switch_because(slow + ", and the policy has nearly settled");
    }
  }
  if (steps_ > patience && residual.change.width() > far * wanted) {
    switch_because(fmt::format("the end is still far after {} steps", patience));
  }
}

// Chooses the order of sweeps, once. Returns whether policy iteration now has a good start.
bool Chooser::find_order(Residual& residual) {
  const auto phase = iterate_.group().comm().phase(Profile::Phase::graph);
  if (order_) return false;
  if (iterate_.block().implicit == nullptr)
    goal_order_ = order_from_goals(iterate_, thresholds_.least_mean_depth);
  bool is_good_start = false;
  if (goal_order_ && residual.change.width() > advanced_share * iterate_.least_costs().width()) {
    is_good_start = start_from_estimate(residual);
    if (!is_good_start && !goal_order_->is_certain) goal_order_.reset();
  } else if (goal_order_ && is_warm_) {
    on_trial_ = {steps_, residual.change.width()};
    is_good_start = true;
  }

  if (goal_order_) {
    log_("sweeping outwards from the goal");
    order_ = on_trial_ ? goal_order_->states : std::move(goal_order_->states);
  } else {
    order_.emplace(iterate_.values().size());
    std::iota(order_->begin(), order_->end(), 0);
  }
  return is_good_start;
}

// Replaces the values by an estimate from the goal, unless that turns out to be poor.
bool Chooser::start_from_estimate(Residual& residual) {
  // A goal in which a policy cannot stay after all shows as values that are much too low.
  constexpr double much_too_low = 5;
  const Scratch<double> before(iterate_.values().begin(), iterate_.values().end());
  const double limit = much_too_low * iterate_.least_costs().width();
  estimate_values(iterate_, *goal_order_);
  const Residual estimated = iterate_.back_up();
  const double common = iterate_.equation().has_gain ? goal_order_->goal_cost : 0;
  if (!iterate_.equation().may_stop && !(estimated.change.high - common <= limit)) {
    std::ranges::copy(before, iterate_.values().begin());
    iterate_.back_up();
    return false;
  }
  residual = estimated;
  forget_progress();
  return true;
}

}  // namespace dist::markov
