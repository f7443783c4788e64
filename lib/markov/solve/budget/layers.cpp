// The pass over the layers, and the ways in which it ends early.

#include "markov/solve/budget/layers.hpp"

#include <fmt/core.h>

#include "markov/solve/budget/layer_solver.hpp"
#include "markov/solve/budget/least_spent.hpp"
#include "markov/solve/components/order.hpp"
#include "markov/solve/solve_equations.hpp"

namespace dist::markov {
namespace {

// The widths of the layers add up, so each gets a share of the margin, relative to every value.
class LayerContext {
 public:
  LayerContext(SolverContext& context, std::int64_t layers) : context_(context), before_(context) {
    context.margin =
        std::max(context.margin / std::clamp(static_cast<double>(layers) / 16, 1.0, 1e3),
                 std::min(context.margin, 4 * context.rounding));
    context.allows_absolute_bounds = false;
    context.solve_nested = solve_components;
  }
  LayerContext(const LayerContext&) = delete;
  ~LayerContext() {
    context_.margin = before_.margin;
    context_.thresholds = before_.thresholds;
    context_.allows_absolute_bounds = before_.allows_absolute_bounds;
  }

  double accuracy_of_all() const { return before_.accuracy(); }

 private:
  SolverContext& context_;
  const SolverContext before_;
};

class LayerPass {
 public:
  LayerPass(const BudgetEquations& equations, SolverContext& context,
            const std::function<void(const SolvedLayers&)>& take)
      : equations_(equations),
        graph_(equations.graph),
        budget_(equations.budget),
        context_(context),
        shares_(context, budget_.layers()),
        take_(take),
        states_(static_cast<double>(graph_.layout->blocks().total())),
        solver_(equations, context) {}

  void run() {
    const std::int64_t period = context_.thresholds.least_long_steps > 0 ? 16 : 1;
    if (budget_.counters.size() > 1 && is_endless()) refuse_layers(static_cast<double>(layer_));
    while (layer_ > 0) {
      solver_.solve(--layer_);
      quiet_ = solver_.window().changes().empty() && is_like_above() ? quiet_ + 1 : 0;
      ++context_.sweeps;
      take_({layer_, layer_, solver_.window().values(), solver_.policy()});
      if (++solved_ % period == 0 && layer_ > 0) review();
    }
  }

 private:
  bool is_like_above() const {
    return solved_ > 0 && budget_.lacking(layer_) == budget_.lacking(layer_ + 1);
  }
  bool is_endless() const {
    return layer_ > 100'000'000 || static_cast<double>(layer_) * states_ > 1e13;
  }
  void skip_to(std::int64_t lowest, std::span<const Bounds> values) {
    if (lowest < layer_) take_({lowest, layer_ - 1, values, solver_.policy()});
    layer_ = lowest;
  }

  // Collective.
  void review() {
    std::array most{solver_.work(), -quiet_};
    allreduce(graph_.comm(), std::span{most}, Max{});
    graph_.group().allow_stop(most[0] - std::exchange(work_, most[0]));
    const double sweeps = static_cast<double>(work_) * graph_.comm().size() / states_;
    if (equations_.seeds && !has_least_spent_ &&
        sweeps >= static_cast<double>(context_.thresholds.least_long_steps))
      keep_to_what_matters();
    if (budget_.counters.size() > 1) return;

    const Budget::Counter& counter = budget_.counters[0];
    if (-most[1] >= solver_.window().depth())
      return skip_to(layer_ >= counter.least ? counter.least : 0, solver_.window().values());
    if (solved_ >= next_comparison_ && counter.is_limit && counter.least == 0 &&
        layer_ > 4 * solved_ && !equations_.wants_policy && !equations_.objective.graph_only) {
      next_comparison_ += next_comparison_ / 4;
      compare_with_no_limit();
    }
    // A few seconds, or more for a large model.
    if (is_endless() && work_ > 200'000'000 && sweeps > 1000)
      refuse_layers(static_cast<double>(budget_.layers()));
  }

  // Collective.
  void keep_to_what_matters() {
    has_least_spent_ = true;
    const bool ends_at_target = budget_.lacking(0) == 0;
    std::vector<std::uint8_t> is_end(graph_.states());
    for (const Index state : graph_.all_states())
      is_end[state] =
          equations_.left[state] == 0 || (ends_at_target && equations_.right[state] != 0);
    solver_.keep_to(least_spent(graph_, budget_, *equations_.seeds, is_end));
  }

  // Collective. The values of all lower layers lie between the present ones and those without a
  // limit.
  void compare_with_no_limit() {
    if (!std::exchange(has_no_limit_, true)) {
      const double failure = equations_.objective.staying;
      no_limit_.assign(graph_.slots.count, open_value);
      for (const Index state : graph_.all_states()) {
        if (equations_.left[state] == 0) no_limit_[state] = exactly(failure);
        if (equations_.right[state] != 0) no_limit_[state] = exactly(1 - failure);
      }
      solve_equations({.graph = graph_, .objective = equations_.objective, .values = no_limit_},
                      context_);
    }
    std::vector<Bounds> between(graph_.states());
    const auto is_wide = [&](Index state) {
      between[state] = hull(solver_.window().values()[state], no_limit_[state]);
      return between[state].width() > between[state].low * shares_.accuracy_of_all() / 16;
    };
    bool has_wide = false;
    if (equations_.seeds) {
      has_wide = std::ranges::any_of(*equations_.seeds, is_wide);
    } else {
      for (const Index state : graph_.all_states()) has_wide = has_wide || is_wide(state);
    }
    if (graph_.group().any(has_wide)) return;
    context_.has_used_margin = true;
    skip_to(0, between);
  }

  const BudgetEquations& equations_;
  const Block& graph_;
  const Budget& budget_;
  SolverContext& context_;
  LayerContext shares_;
  const std::function<void(const SolvedLayers&)>& take_;
  double states_;
  LayerSolver solver_;
  std::int64_t layer_ = budget_.layers();  // the lowest that is solved
  std::int64_t solved_ = 0, quiet_ = 0;    // layers so far, and the latest without a change here
  std::int64_t work_ = 0;                  // of the busiest rank
  std::int64_t next_comparison_ = 32 * context_.thresholds.least_long_steps + 4;
  bool has_least_spent_ = false, has_no_limit_ = false;
  std::vector<Bounds> no_limit_;
};

}  // namespace

void solve_layers(const BudgetEquations& equations, SolverContext& context,
                  const std::function<void(const SolvedLayers&)>& take) {
  const auto phase = equations.graph.comm().phase(Profile::Phase::sweep);
  LayerPass(equations, context, take).run();
}

void refuse_layers(double count) {
  throw AgreedError(
      InputError("",
                 fmt::format("the reward bounds tell at least {:.2g} amounts apart, which are too "
                             "many to solve one by one",
                             count),
                 "lower the bounds, or round the rewards to multiples of a larger unit"));
}

}  // namespace dist::markov
