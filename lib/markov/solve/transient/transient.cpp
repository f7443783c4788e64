#include "markov/solve/transient/transient.hpp"

#include <numeric>

#include "markov/solve/transient/squaring.hpp"
#include "markov/solve/transient/uniformisation.hpp"

namespace dist::markov {
namespace {

// The value in a chain whose moves differ by `error`, relatively. The logarithm of a path's
// likelihood ratio is a martingale, so by Bernstein's inequality it grows only with the root of the
// steps, except on paths that are too unlikely to matter beside the value.
Bounds in_nearby_chain(Bounds value, double error, double steps, double ceiling) {
  const double surprise =
      46 + 0.7 * std::max(std::ilogb(ceiling) - std::ilogb(std::max(value.low, underflow)), 0);
  const double drift =
      error * (std::sqrt(2 * surprise * steps) + surprise) + 2 * error * error * steps;
  const double factor = 1 + 0x1p-50 + (drift < 1 ? drift * (1 + drift) : infinity);
  return {value.low / factor, value.high > 0 ? value.high * factor : 0};
}

class Transient {
 public:
  Transient(const TimedEquations& timed, Curve& curve, SolverContext& context)
      : timed_(timed),
        equations_(timed.equations),
        group_(equations_.graph.group()),
        curve_(curve),
        context_(context),
        is_live_(find_live_states(timed)) {}

  void run() {
    for (std::size_t time = 0; time < curve_.lengths.size(); ++time)
      curve_.append(equations_.values);
    for (std::size_t place = 0; place < curve_.states.size(); ++place) {
      if (is_live_[curve_.states[place]]) places_.push_back(place);
    }
    if (equations_.objective.graph_only) {
      for_results([](Bounds& value, std::size_t) { value = {0, 1}; });
      return;
    }
    if (!group_.any(!places_.empty())) return;

    context_.has_used_margin = true;
    chain_.emplace(live_chain(timed_, is_live_, {}));
    for_results([](Bounds& value, std::size_t) { value = exactly(0); });
    add([&](Index state) { return equations_.values[chain_->states[state]]; }, false);
    add([&](Index state) { return chain_->inflow[state]; }, true);
    if (!equations_.objective.is_probability) return;
    for_results([](Bounds& value, std::size_t) {
      value = {std::min(value.low, 1 - 0x1p-53), std::min(value.high, 1.0)};
    });
  }

 private:
  // Calls visit(value, k) for the curve's live values, where k is as in a PassageResult.
  template <class Visit>
  void for_results(const Visit& visit) {
    for (std::size_t time = 0, k = 0; time < curve_.lengths.size(); ++time) {
      for (const std::size_t place : places_)
        visit(curve_.values[time * curve_.states.size() + place], k++);
    }
  }

  double mean_steps() const { return chain_->uniform_rate * curve_.lengths.back(); }
  double accuracy() const { return context_.accuracy() / 2; }

  // Collective. Adds the passage of a vector of intervals. Narrow ones take one pass.
  void add(const std::function<Bounds(Index)>& start, bool is_sum) {
    double largest = 0, spread = 1;
    for (const Index state : chain_->moves.all_states()) {
      const Bounds value = start(state);
      largest = std::max(largest, value.high);
      if (value.high > 0) spread = std::max(spread, value.high / value.low);
    }
    largest = group_.max(largest);
    spread = group_.max(spread);
    if (largest == 0) return;

    const bool is_narrow = spread <= 1 + accuracy();
    const PassageResult low = pass([&](Index state) { return start(state).low; }, is_sum);
    const PassageResult high =
        is_narrow ? PassageResult() : pass([&](Index state) { return start(state).high; }, is_sum);
    const double move_error = std::max(low.move_error, high.move_error) + context_.rounding / 8;
    const auto states = static_cast<double>(chain_->moves.total_states);
    for_results([&](Bounds& sum, std::size_t k) {
      const double steps = chain_->uniform_rate * curve_.lengths[k / places_.size()];
      const double span = is_sum ? steps + 1 : 1;
      // What became 0 in any step, and the weights that were left out.
      const double lost = underflow * 8 * (steps + states + 200) * span * (1 + largest);
      const Bounds found{low.values[k].low,
                         is_narrow ? low.values[k].high * spread : high.values[k].high};
      const Pair value = pair_of(in_nearby_chain(found, move_error, steps, largest * span));
      const Pair total = widened(pair_of(sum) + value, context_.rounding) + Pair{-lost, lost};
      sum = {total[0] > 0 ? total[0] : 0, total[1] < infinity ? total[1] : infinity};
    });
  }

  // Collective. Steps may settle long before their number is up, so they get a share of the time
  // that squaring would take.
  PassageResult pass(const std::function<double(Index)>& start, bool is_sum) {
    Buffer<double> values;
    std::vector<Index> wanted;
    const auto passage = [&] {
      std::vector<Index> number(equations_.graph.states());
      values.resize(chain_->states.size());
      for (const Index state : chain_->moves.all_states()) {
        values[state] = start(state);
        number[chain_->states[state]] = state;
      }
      wanted.clear();
      for (const std::size_t place : places_) wanted.push_back(number[curve_.states[place]]);
      return Passage{values, is_sum, curve_.lengths, wanted, accuracy()};
    };
    double most_steps = infinity;
    if (chain_->moves.total_states <= context_.thresholds.most_squared_states) {
      const double a_step = 200 + 2 * group_.sum(chain_->moves.transitions());
      const double as_steps = cost_of_squaring(*chain_, passage()) / a_step;
      if (as_steps < mean_steps() || 4 * rounding_of_a_step(*chain_) * mean_steps() > accuracy())
        most_steps = as_steps / 4;
    }
    if (!step_) arrange();
    const Passage whole = passage();
    auto result = pass_by_steps(equations_, *chain_, *step_, whole, most_steps, context_);
    const auto is_wide = [&](Bounds value) {
      return value.width() > 2 * (accuracy() * value.low + underflow);
    };
    if (most_steps == infinity ||
        (result && !group_.any(std::ranges::any_of(result->values, is_wide))))
      return std::move(*result);
    return pass_by_squaring(*chain_, whole);
  }

  // Collective. Tries a second order of the states, if the first gives short diagonals for many
  // steps.
  void arrange() {
    constexpr double least_steps = 2000, good_length = 4;
    const auto phase = group_.comm().phase(Profile::Phase::partition);
    step_.emplace(*chain_);
    const double cost = group_.sum(static_cast<double>(step_->cost()));
    const double entries = group_.sum(chain_->moves.transitions()) + chain_->moves.total_states;
    if (timed_.rates.widest.mask == 0 || mean_steps() < least_steps || entries > good_length * cost)
      return;
    LiveChain other = live_chain(timed_, is_live_, timed_.rates.widest);
    Diagonals step(other);
    if (group_.sum(static_cast<double>(step.cost())) >= cost) return;
    chain_ = std::move(other);
    step_ = std::move(step);
  }

  const TimedEquations& timed_;
  const Equations& equations_;
  Group& group_;
  Curve& curve_;
  SolverContext& context_;
  std::vector<bool> is_live_;
  std::vector<std::size_t> places_;  // of the live states among the curve's
  std::optional<LiveChain> chain_;
  std::optional<Diagonals> step_;
};

}  // namespace

void follow_in_time(const TimedEquations& timed, Curve& curve, SolverContext& context) {
  Transient(timed, curve, context).run();
}

void let_time_pass(const TimedEquations& timed, double time, SolverContext& context) {
  if (time == 0) return;
  std::vector<Index> states(timed.equations.graph.states());
  std::iota(states.begin(), states.end(), 0);
  Curve curve{states, {time}};
  follow_in_time(timed, curve, context);
  std::ranges::copy(curve.values, timed.equations.values.begin());
}

std::vector<double> rewards_until_jump(const Equations& equations, const Rates& rates) {
  std::vector<double> rewards(equations.graph.rows());
  for (Index row = 0; row < std::ssize(rewards); ++row)
    rewards[row] = until_jump(equations.reward(row), rates.exit[row]);
  return rewards;
}

}  // namespace dist::markov
