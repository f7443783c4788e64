#include <fmt/core.h>

#include "markov/solve/bellman/in_place.hpp"
#include "markov/solve/methods/evaluator.hpp"
#include "markov/solve/methods/forcing.hpp"
#include "markov/solve/methods/updater.hpp"

namespace dist::markov {
namespace {

// The leak starts well above the rounding of a row's sum in float32, and ends where a correction
// of 1 / leak times the residual still leaves float64 a few digits.
constexpr double first_leak = 1e-5, leak_step = 1e-3, least_leak = 1e-13;
// The chain takes longer to mix than the leak allows if that leaves this share of the residual.
constexpr double most_shortfall = 0.2;
// Float32 cannot reach a smaller share of the residual than the first, nor float64 the second.
constexpr double least_float32_share = 5e-4, least_float64_share = 1e-8;
constexpr double least_cap_after_stall = 1e-12;
constexpr double relaxation = 0.9, cautious_relaxation = 0.7;
constexpr int most_multigrid_steps = 40, backups_ahead = 24;
// A residual that keeps this share of its least width hardly falls.
constexpr double hardly = 0.4;

// Inexact policy iteration (Howard, 1960). Each evaluator gets a budget of steps, and one that
// misses its tolerance within it gives way to the next, which costs more to set up.
class PolicyIteration final : public Updater {
 public:
  explicit PolicyIteration(const MethodInputs& inputs)
      : inputs_(inputs), iterate_(inputs.iterate), fallback_(make_value_iteration(inputs)) {
    if (iterate_.block().total_states <= inputs.thresholds.small_states ||
        iterate_.block().implicit != nullptr) {
      use_multilevel({});
    } else {
      evaluator_ = make_bicgstab(iterate_, inputs.order, leak_);
    }
  }

  Report update(const Residual& residual, double wanted) override {
    const Equation& equation = iterate_.equation();
    const double width = residual.change.width();
    const int sweeps = sweeps_needed(residual);
    const bool is_unsettled = width > hardly * forcing_.least_width && residual.switched > 0;
    forcing_.least_width = std::min(forcing_.least_width, width);
    has_spiked_ |= width * std::sqrt(leak_) > forcing_.least_width;
    const double common =
        residual.change.nearest(equation.has_gain ? gain_.value_or(residual.change.middle()) : 0);
    const Evaluator::Outcome outcome = evaluator_->evaluate(
        {.centre = common,
         .width = width,
         .tolerance = forcing_.tolerance(residual, wanted),
         .leak = leak_,
         .most_steps = stage_ == Stage::multilevel ? most_multigrid_steps : krylov_steps_,
         .relaxation = relaxation_});
    forcing_.was_reached = outcome.reached_tolerance;
    if (!outcome.improved) {
      fallback_->update(residual, wanted);
    } else if (equation.has_gain) {
      gain_ = outcome.gain;
      Interval range;
      for (const double value : iterate_.values()) range.include(value);
      iterate_.advance(0, -iterate_.group().hull(range).middle());
    } else if (common != 0) {
      iterate_.advance(0, equation.shift_for(common));
    }
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      iterate_.block().layout->share(iterate_.slots());
      sweep_in_place(iterate_.block(), inputs_.order, {0, std::ssize(inputs_.order)},
                     equation.discount, iterate_.extra_cost(), iterate_.slots());
    }

    // An evaluation moves a switching curve by about one state, and so does a backup.
    for (int k = 0; is_unsettled && outcome.was_costly && k < backups_ahead; ++k) {
      fallback_->update(iterate_.back_up(), wanted);
      iterate_.block().allow_stop();
    }

    if (!outcome.reached_tolerance) return strengthen(outcome.improved);
    // Short steps are welcome only while the policy may be one that never ends.
    if (outcome.shortfall > most_shortfall && leak_ > least_leak) {
      if (stage_ == Stage::multilevel) leak_ *= leak_step;
      use_multilevel("the chain mixes too slowly for float32");
    }
    return {};
  }

  bool is_costly() const override { return stage_ == Stage::multilevel; }

  Watchdog watch() override {
    forcing_.least_width = infinity;
    return {5, 0.5};
  }

  // Exact policy iteration ends.
  bool tighten(Watchdog::Verdict verdict) override {
    const bool is_stuck = verdict == Watchdog::Verdict::stuck;
    if (forcing_.most_share <= (is_stuck ? least_float64_share : 4 * least_float32_share)) {
      return false;
    }
    forcing_.most_share /= 10;
    // A policy with several cycles has values of 1 / leak times the differences of their gains. The
    // next evaluation must undo them to the last digits, or it leads to such a policy again.
    if (stage_ == Stage::multilevel) forcing_.least_cap = least_cap_after_stall;
    if (std::exchange(has_spiked_, false) && is_stuck)
      leak_ = std::min(leak_ / leak_step, first_leak);
    if (forcing_.most_share < least_float32_share) use_multilevel("float32 has too few digits");
    inputs_.log(fmt::format("the bound has stalled: evaluating policies to {:.0e} of the residual",
                            forcing_.most_share));
    return true;
  }

 private:
  // Symmetric Gauss-Seidel is the better preconditioner where steps scatter or are nearly sure, and
  // relaxed factors where they diffuse over a grid.
  enum class Stage { plain, relaxed, multilevel };

  bool has_seams() const { return iterate_.group().comm().size() > 1; }

  // How many sweeps in place over all actions should follow the evaluation, if the residual hardly
  // falls.
  //
  // If few states change their action each time, they are a front. Policy iteration moves it by one
  // state at a time, and a sweep by many. If many do, an evaluation's error hides the better
  // actions: at the seams between the ranks' own factors, or where the discount all but hides the
  // goal. A sweep for each cause then halves the iterations on a maze.
  int sweeps_needed(const Residual& residual) {
    constexpr double few = 0.02, faint = 1e-4;
    constexpr int iterations = 3;
    if (iterate_.equation().has_gain || iterate_.block().implicit != nullptr) return 0;
    const bool is_slow = residual.change.width() > hardly * forcing_.least_width;
    front_iterations_ = is_slow && residual.switched < few ? front_iterations_ + 1 : 0;
    if (is_slow && residual.switched >= few) ++unsettled_iterations_;
    const bool is_deep = std::pow(iterate_.equation().discount, inputs_.mean_depth) < faint;
    const bool is_unsettled = unsettled_iterations_ >= iterations && stage_ != Stage::multilevel;
    return std::max(int{front_iterations_ >= iterations},
                    is_unsettled ? int{has_seams()} + int{is_deep} : 0);
  }

  // After an evaluation that missed its tolerance.
  Report strengthen(bool improved) {
    constexpr int most_failures = 3;
    if (stage_ == Stage::multilevel) {
      failures_ = improved ? 0 : failures_ + 1;
      return {.has_failed = failures_ == most_failures};
    }
    // Sure steps leave no fill that relaxation could make up for.
    constexpr double diffusive_row = 1.25;
    const Block& block = iterate_.block();
    const auto [entries, rows] = iterate_.group().sum(block.transitions(), block.distributions());
    // Seams add steps, and must not be what turns a run to a costlier method.
    const int budget = inputs_.thresholds.relaxed_krylov_steps * (has_seams() ? 2 : 1);
    // A moderate discount limits the steps that are needed, so a few more may do.
    constexpr double moderate_discount = 0.9995;
    const bool is_moderate = iterate_.equation().discount <= moderate_discount;
    const bool may_go_on = improved && is_moderate && krylov_steps_ < 4 * budget;
    if (stage_ == Stage::plain) {
      relaxation_ = entries > diffusive_row * rows ? relaxation : 0;
    } else if (!may_go_on && has_seams() && (improved || is_moderate) &&
               !std::exchange(has_blamed_seams_, true)) {
      // Seams can double the steps, and make them erratic. One rank might well have got through.
      relaxation_ = std::min(relaxation_, cautious_relaxation);
    } else if (!may_go_on) {
      use_multilevel("BiCGStab converges too slowly");
      return {};
    }
    krylov_steps_ = stage_ == Stage::plain ? budget : 2 * krylov_steps_;
    stage_ = Stage::relaxed;
    inputs_.log(
        fmt::format("an evaluation missed its tolerance: trying up to {} steps", krylov_steps_));
    return {};
  }

  void use_multilevel(std::string_view reason) {
    if (std::exchange(stage_, Stage::multilevel) == Stage::multilevel) return;
    if (!reason.empty()) {
      inputs_.log(fmt::format("evaluating policies by elimination or multigrid: {}", reason));
    }
    leak_ *= leak_step;
    evaluator_.reset();
    evaluator_ = make_multilevel(iterate_, inputs_.thresholds.linear);
  }

  MethodInputs inputs_;
  Iterate& iterate_;
  std::unique_ptr<Updater> fallback_;
  std::unique_ptr<Evaluator> evaluator_;
  Stage stage_ = Stage::plain;
  int krylov_steps_ = inputs_.thresholds.plain_krylov_steps;
  double relaxation_ = 0;
  Forcing forcing_;
  double leak_ = first_leak;
  std::optional<double> gain_;
  int front_iterations_ = 0;  // in a row
  int unsettled_iterations_ = 0;
  int failures_ = 0;
  bool has_blamed_seams_ = false;
  bool has_spiked_ = false;  // the residual, to about 1 / leak times its least
};

}  // namespace

std::unique_ptr<Updater> make_policy_iteration(const MethodInputs& inputs) {
  return std::make_unique<PolicyIteration>(inputs);
}

}  // namespace dist::markov
