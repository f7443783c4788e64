// The smoothed Bellman operator T is monotone, and T(V + c) = TV + discount * c. So MacQueen's
// bounds hold for it, and the iterate may be kept centred on 0, where it rounds least. Newton's
// method for V = TV is policy iteration with the choice probabilities as the policy, and converges
// from any start (Rust, 1988).
//
// Callers differentiate the result by finite differences, which an error of the tolerance's size
// would swamp: a warm start may meet it without a step. So Newton's method goes on to rounding,
// which takes a step or two more, unless the tolerance is looser than the default.

#include "markov/check/logit.hpp"

#include <algorithm>
#include <cmath>

#include "base/stopwatch.hpp"
#include "markov/check/q_backup.hpp"
#include "markov/solve/linear/solver.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::analysis {
namespace {

// An iterative solve leaves this share of the residual: the forcing term of an inexact Newton
// method. It is squared whenever `patience` steps have brought no better bound.
constexpr double first_forcing = 1e-2;
constexpr int patience = 20;
// Within the tolerance, a step's own error is so small that a closer solve saves steps.
constexpr double last_forcing = 1e-4;
// A large system is first tried by sweeps, which need no set-up, for as long as each round of them
// keeps at most this share of the residual.
constexpr int sweep_round = 10;
constexpr double slowest_round = 0.5;
// A residual within this factor of its rounding is noise if it has stopped falling.
constexpr double noise_factor = 1000;
// No error is relative to values of 0, so smaller ones count as this share of the temperature.
constexpr double least_scale = 1e-3;

class Logit {
 public:
  Logit(Comm& comm, const Subject& subject, const Request& request)
      : model_(subject.model),
        options_(request.options),
        discount_(request.problem.discount),
        temperature_(request.problem.objective == mdp::Objective::maximize ? request.temperature
                                                                           : -request.temperature),
        group_(comm),
        backup_(group_, subject),
        linear_(group_, options_.thresholds.linear),
        values_(model_.states(), 0.0),
        residual_(model_.states()),
        step_(model_.states()) {
    Index most = 0;
    for (Index state = 0; state < model_.states(); ++state) {
      most = std::max(most, model_.rows_of(state).size());
    }
    most_actions_ = group_.max(most);
  }

  vi::Solution solve(const vi::Hooks& hooks, const vi::Snapshot& start) {
    const auto poll = [&] {
      return static_cast<Demand>(group_.max(static_cast<int>(agree(group_.comm(), hooks.poll))));
    };
    group_.on_stop_check([&] { return poll() == Demand::checkpoint_and_stop; },
                         options_.thresholds.poll_period);
    if (start.table.stages > 0) std::ranges::copy(start.table.values, values_.begin());
    vi::Solution solution{
        .method = is_newton_ ? vi::Method::policy_iteration : vi::Method::value_iteration,
        .iterations = start.iterations};
    for (Demand demand = Demand::carry_on;; demand = std::max(demand, poll())) {
      back_up();
      ++solution.iterations;
      report(hooks, solution);
      if (const std::optional<vi::Stop> stop = reason_to_stop(solution)) {
        solution.stop = *stop;
        solution.table = table();
        break;
      }
      if (demand != Demand::carry_on) hooks.save({solution.iterations, table()});
      if (std::exchange(demand, Demand::carry_on) == Demand::checkpoint_and_stop) {
        solution.stop = vi::Stop::interrupted;
        break;
      }
      try {
        if (!is_newton_ || !find_newton_step()) step_ = residual_;
        for (Index state = 0; state < model_.states(); ++state) values_[state] += step_[state];
      } catch (const graph::Interrupted&) {
        demand = Demand::checkpoint_and_stop;
      }
    }
    solution.exchanges = group_.traffic().exchanges;
    return solution;
  }

 private:
  mdp::Interval range_of(std::span<const double> numbers) {
    mdp::Interval range;
    for (const double number : numbers) range.include(std::isnan(number) ? mdp::infinity : number);
    return group_.hull(range);
  }

  void back_up() {
    const mdp::Interval spread = range_of(values_);
    for (double& value : values_) value -= spread.middle();
    shares_ = backup_.q_values(values_, discount_);
    mdp::Interval backed_up;
    for (Index state = 0; state < model_.states(); ++state) {
      const mdp::Indices rows = model_.rows_of(state);
      const double value = choose_by_logit(shares_.subspan(rows.first, rows.size()), temperature_);
      backed_up.include(value);
      residual_[state] = value - values_[state];
    }
    backed_up = group_.hull(backed_up);
    previous_width_ = std::exchange(change_, range_of(residual_)).width();

    // Under the choice probabilities, a Q-value lies within temperature * log(actions) of TV on
    // average, so a remote action's rounding does not count.
    const double entropy = std::abs(temperature_) * (1 + std::log(most_actions_));
    rounding_ = (backup_.relative_rounding() + (most_actions_ + 4) * epsilon) *
                (backed_up.magnitude() + spread.width() + entropy);
    const double horizon = 1 / (1 - discount_);
    shift_ = discount_ * horizon * change_.middle();
    magnitude_ = mdp::Interval{backed_up.low + shift_, backed_up.high + shift_}.magnitude();
    bound_ = horizon * (discount_ * change_.width() / 2 + rounding_) +
             4 * epsilon * (magnitude_ + std::abs(shift_));
    if (std::isnan(bound_)) bound_ = mdp::infinity;
    const double scale = std::max(magnitude_, least_scale * std::abs(temperature_));
    target_ =
        options_.absolute_tolerance.value_or(scale * options_.tolerance / (1 + options_.tolerance));
    is_loose_ = options_.absolute_tolerance.value_or(scale * options_.tolerance) >
                scale * vi::Options{}.tolerance;
    steps_within_target_ += bound_ <= target_ ? 1 : 0;
    steps_since_best_ = bound_ < best_bound_ ? 0 : steps_since_best_ + 1;
    best_bound_ = std::min(best_bound_, bound_);
  }

  void report(const vi::Hooks& hooks, vi::Solution& solution) {
    const double communication = group_.traffic().seconds - solution.communication_seconds;
    const std::int64_t sent = group_.comm().bytes_sent();
    solution.communication_seconds = group_.traffic().seconds;
    solution.error_bound = bound_;
    solution.target = target_;
    agree(group_.comm(), [&] {
      hooks.on_iteration({solution.iterations, solution.method, bound_, target_,
                          clock_.seconds() - communication, communication,
                          sent - std::exchange(bytes_sent_, sent)});
    });
    clock_.restart();
  }

  bool is_at_rounding() const {
    const double width = change_.width();
    const bool has_stalled = steps_within_target_ > 1 && width > previous_width_ / 2;
    return discount_ * width <= rounding_ || (has_stalled && width <= noise_factor * rounding_);
  }

  std::optional<vi::Stop> reason_to_stop(const vi::Solution& solution) const {
    if (!std::isfinite(bound_)) return vi::Stop::precision_limit;
    const bool is_at_cap = solution.iterations >= options_.max_iterations;
    if (bound_ <= target_) {
      const bool goes_on = is_newton_ && !is_loose_ && !is_at_rounding() && !is_at_cap &&
                           steps_within_target_ <= patience;
      return goes_on ? std::nullopt : std::optional(vi::Stop::converged);
    }
    const bool is_noise = change_.width() <= noise_factor * rounding_ && steps_since_best_ > 3;
    if (is_noise || steps_since_best_ > 50 * patience) return vi::Stop::precision_limit;
    if (is_at_cap) return vi::Stop::iteration_cap;
    return std::nullopt;
  }

  // Sums the Neumann series. False as soon as that is slow.
  bool find_step_by_sweeps(double enough) {
    std::ranges::fill(step_, 0.0);
    Scratch<double> term = residual_;
    mdp::Interval range = change_;
    double width_a_round_ago = range.width();
    for (int sweep = 1; sweep == 1 || range.width() > enough; ++sweep) {
      for (Index state = 0; state < model_.states(); ++state) {
        step_[state] += term[state] -= range.middle();
      }
      backup_.apply_policy(shares_, discount_, term);
      range = range_of(term);
      group_.allow_stop(model_.total_states);
      if (sweep % sweep_round != 0) continue;
      if (range.width() > slowest_round * std::exchange(width_a_round_ago, range.width()))
        return false;
    }
    return true;
  }

  // False if the linear solver made no progress.
  bool find_newton_step() {
    if (steps_since_best_ % patience == patience - 1) forcing_ *= forcing_;
    if (bound_ <= target_) forcing_ = std::min(forcing_, last_forcing);
    // The next residual adds its own rounding to what is left here.
    const double enough = std::max(forcing_ * change_.width(), rounding_ / 4);
    mixes_quickly_ = mixes_quickly_ && find_step_by_sweeps(enough);
    if (mixes_quickly_) return true;
    linear_.set_system(backup_.system_of(shares_, discount_, 0, epsilon * (1 - discount_)));
    // A constant in the residual would only add a far larger constant to the step.
    Scratch<double> centred = residual_;
    for (double& entry : centred) entry -= change_.middle();
    const linear::Solver::Outcome outcome =
        linear_.solve(centred, step_, {.tolerance = enough, .ignores_constant = true});
    return outcome.steps > 0 && outcome.width < change_.width();
  }

  vi::Table table() const {
    vi::Table result{.stages = 1};
    for (Index state = 0; state < model_.states(); ++state) {
      const auto [first, last] = model_.rows_of(state);
      const auto likeliest = std::max_element(shares_.begin() + first, shares_.begin() + last);
      const Index action = model_.action[likeliest - shares_.begin()];
      result.actions.push_back(action);
      result.values.push_back(
          action == mdp::no_action ? 0 : values_[state] + residual_[state] + shift_);
    }
    return result;
  }

  const mdp::Model& model_;
  const vi::Options& options_;
  double discount_;
  double temperature_;  // negative for costs
  graph::Group group_;
  Backup backup_;
  linear::Solver linear_;
  double most_actions_ = 1;

  Scratch<double> values_, residual_, step_;
  std::span<double> shares_;  // each row's choice probability
  mdp::Interval change_;      // the range of the residual
  double rounding_ = 0, shift_ = 0, magnitude_ = 0, bound_ = 0, target_ = 0;

  bool is_newton_ = options_.method != vi::Method::value_iteration;
  bool is_loose_ = false;      // the tolerance, beside the default
  double previous_width_ = 0;  // of the residual's range
  int steps_within_target_ = 0;
  double forcing_ = first_forcing;
  bool mixes_quickly_ = model_.total_states > options_.thresholds.small_states;
  double best_bound_ = mdp::infinity;
  int steps_since_best_ = 0;
  Stopwatch clock_;
  std::int64_t bytes_sent_ = group_.comm().bytes_sent();
};

}  // namespace

vi::Solution solve_logit(Comm& comm, const Subject& subject, const Request& request,
                         const vi::Hooks& hooks, const vi::Snapshot& start) {
  return Logit(comm, subject, request).solve(hooks, start);
}

}  // namespace dist::analysis
