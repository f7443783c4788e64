// The smoothed Bellman operator T is monotone, and T(V + c) = TV + discount * c. So MacQueen's
// bounds hold for it, and the iterate may be kept centred on 0, where it rounds least. Newton's
// method for V = TV is policy iteration with the choice probabilities as the policy, and converges
// from any start (Rust, 1988).
//
// Callers differentiate the result by finite differences, which an error of the tolerance's size
// would swamp: a warm start may meet it without a step. So Newton's method goes on to rounding,
// which takes a step or two more, unless the tolerance is looser than the default.

#include <algorithm>
#include <cmath>

#include "markov/solve/certificates/criteria.hpp"
#include "markov/solve/certificates/logit_rounding.hpp"
#include "markov/solve/linear/solver.hpp"
#include "markov/solve/loop.hpp"

namespace dist::markov {
namespace {

// An iterative solve leaves this share of the residual: the forcing term of an inexact Newton
// method. It is squared whenever `newton_patience` steps have brought no better bound.
constexpr double first_forcing = 1e-2;
constexpr int newton_patience = 20;
// Within the tolerance, a step's own error is so small that a closer solve saves steps.
constexpr double last_forcing = 1e-4;
// A large system is first tried by sweeps, which need no set-up, for as long as each round of them
// keeps at most this share of the residual.
constexpr int sweep_round = 10;
constexpr double slowest_round = 0.5;
// A residual within this factor of its rounding is noise if it has stopped falling.
constexpr double noise_factor = 1000;

class Logit final : public Rule {
 public:
  Logit(Session& session, Iterate& iterate)
      : session_(session),
        iterate_(iterate),
        block_(iterate.block()),
        options_(session.options()),
        discount_(iterate.equation().discount),
        linear_(iterate.group(), options_.thresholds.linear),
        step_(block_.states()),
        backup_rounding_(block_, iterate.relative_rounding(), iterate.equation().temperature) {
    std::ranges::transform(session.start().table.values, iterate.values().begin(),
                           [&](double value) { return session.signed_value(value); });
    centre();
  }

  Verdict judge(const Residual& residual) override {
    previous_width_ = std::exchange(change_, residual.change).width();
    rounding_ = backup_rounding_.of(residual.backed_up.magnitude() + spread_);
    const double horizon = 1 / (1 - discount_);
    shift_ = discount_ * horizon * change_.middle();
    const double magnitude =
        Interval{residual.backed_up.low + shift_, residual.backed_up.high + shift_}.magnitude();
    double bound = horizon * (discount_ * change_.width() / 2 + rounding_) +
                   4 * epsilon * (magnitude + std::abs(shift_));
    if (std::isnan(bound)) bound = infinity;
    const double scale = backup_rounding_.scale(magnitude);
    const double target = session_.target_for(scale);
    is_within_target_ = bound <= target;
    steps_within_target_ += is_within_target_ ? 1 : 0;
    steps_since_best_ = bound < best_bound_ ? 0 : steps_since_best_ + 1;
    best_bound_ = std::min(best_bound_, bound);
    return {bound, target, std::isfinite(bound) ? reason_to_stop(scale) : Stop::precision_limit};
  }

  std::optional<Stop> advance(const Residual& /*residual*/, Chooser& /*chooser*/) override {
    if (!is_newton_ || !find_newton_step()) std::ranges::copy(iterate_.change(), step_.begin());
    for (const Index state : block_.all_states()) iterate_.values()[state] += step_[state];
    centre();
    return std::nullopt;
  }

  Solution finish(Stop stop) override {
    iterate_.advance(1, shift_);
    std::vector<Index> actions = iterate_.actions();
    for (const Index state : block_.all_states()) {
      if (actions[state] == no_action) iterate_.values()[state] = 0;
    }
    return session_.finish(stop, session_.table_of(iterate_.values(), std::move(actions)));
  }

 private:
  Interval range_of(std::span<const double> numbers) {
    Interval range;
    for (const double number : numbers) range.include(std::isnan(number) ? infinity : number);
    return iterate_.group().hull(range);
  }

  void centre() {
    const Interval range = range_of(iterate_.values());
    iterate_.advance(0, -range.middle());
    spread_ = range.width();
  }

  bool is_at_rounding() const {
    const double width = change_.width();
    const bool has_stalled = steps_within_target_ > 1 && width > previous_width_ / 2;
    return discount_ * width <= rounding_ || (has_stalled && width <= noise_factor * rounding_);
  }

  std::optional<Stop> reason_to_stop(double scale) const {
    if (is_within_target_) {
      const bool is_loose = options_.absolute_tolerance.value_or(scale * options_.tolerance) >
                            scale * Options{}.tolerance;
      const bool is_at_cap = session_.iterations() + 1 >= options_.max_iterations;
      const bool is_done = !is_newton_ || is_loose || is_at_rounding() || is_at_cap ||
                           steps_within_target_ > newton_patience;
      return is_done ? std::optional(Stop::converged) : std::nullopt;
    }
    const bool is_noise = change_.width() <= noise_factor * rounding_ && steps_since_best_ > 3;
    if (is_noise || steps_since_best_ > 50 * newton_patience) return Stop::precision_limit;
    return std::nullopt;
  }

  // The matrix of a logit policy has all of a state's rows in it. Implicit ones may be far too many
  // for that, so their sweeps go on unless they hardly move.
  double slowest_useful_round() const {
    constexpr double many_entries = 2e7, patience = 256;
    if (block_.implicit == nullptr) return slowest_round;
    const double states = block_.total_states;
    const double a_state =
        block_.implicit->menus->actions() * block_.group().max(block_.longest_row());
    return states * std::min(states, a_state) > many_entries ? std::pow(slowest_round, 1 / patience)
                                                             : slowest_round;
  }

  // Sums the Neumann series. False as soon as that is slow.
  bool find_step_by_sweeps(double enough) {
    std::ranges::fill(step_, 0.0);
    Scratch<double> term(iterate_.change().begin(), iterate_.change().end());
    Scratch<double> by_slot(block_.slots.count);
    Interval range = change_;
    double width_a_round_ago = range.width();
    for (int sweep = 1; sweep == 1 || range.width() > enough; ++sweep) {
      for (const Index state : block_.all_states())
        step_[state] += by_slot[block_.slot_of(state)] = term[state] - range.middle();
      block_.layout->share(by_slot);
      iterate_.bellman().expect(by_slot, term);
      range = range_of(term);
      block_.allow_stop();
      if (sweep % sweep_round != 0) continue;
      if (range.width() > slowest_ * std::exchange(width_a_round_ago, range.width())) return false;
    }
    return true;
  }

  // False if the linear solver made no progress.
  bool find_newton_step() {
    if (steps_since_best_ % newton_patience == newton_patience - 1) forcing_ *= forcing_;
    if (is_within_target_) forcing_ = std::min(forcing_, last_forcing);
    // The next residual adds its own rounding to what is left here.
    const double enough = std::max(forcing_ * change_.width(), rounding_ / 4);
    mixes_quickly_ = mixes_quickly_ && find_step_by_sweeps(enough);
    if (mixes_quickly_) return true;
    linear_.set_system(linear::system_of(block_, iterate_.bellman().by_row(), discount_, 0,
                                         epsilon * (1 - discount_)));
    // A constant in the residual would only add a far larger constant to the step.
    Scratch<double> centred(iterate_.change().begin(), iterate_.change().end());
    for (double& entry : centred) entry -= change_.middle();
    const linear::Solver::Outcome outcome =
        linear_.solve(centred, step_, {.tolerance = enough, .ignores_constant = true});
    return outcome.steps > 0 && outcome.width < change_.width();
  }

  Session& session_;
  Iterate& iterate_;
  const Block& block_;
  const Options& options_;
  double discount_;
  linear::Solver linear_;
  Scratch<double> step_;
  LogitRounding backup_rounding_;
  bool is_newton_ = options_.method != Method::value_iteration;
  bool mixes_quickly_ = block_.total_states > options_.thresholds.small_states;
  double slowest_ = slowest_useful_round();
  double forcing_ = first_forcing;

  Interval change_;  // the range of the residual
  double spread_ = 0, previous_width_ = 0, rounding_ = 0, shift_ = 0;
  bool is_within_target_ = false;
  int steps_within_target_ = 0, steps_since_best_ = 0;
  double best_bound_ = infinity;
};

}  // namespace

Solution solve_logit(Session& session, const Block& block) {
  const Problem& problem = session.problem();
  Iterate iterate(block, {.discount = problem.discount, .temperature = problem.temperature},
                  session.options().thresholds);
  Logit rule(session, iterate);
  return run_loop(session, iterate, rule, false);
}

}  // namespace dist::markov
