#include "markov/check/bounded.hpp"

#include <numeric>

#include "base/random.hpp"
#include "markov/solve/bellman/intervals.hpp"
#include "markov/solve/certificates/least_weights.hpp"
#include "markov/solve/progress.hpp"
#include "markov/solve/transient/stepper.hpp"
#include "markov/transform/bisimulation.hpp"

namespace dist::markov {
namespace {

// The steps to each of some ascending counts, in the model or in its quotient.
class Stepping {
 public:
  // With `states`, only their values are wanted.
  Stepping(const Equations& equations, std::span<const std::uint8_t> is_held,
           std::span<const std::int64_t> counts, std::optional<std::span<const Index>> states,
           SolverContext& context)
      : equations_(equations),
        group_(equations.graph.group()),
        is_held_(is_held),
        counts_(counts),
        context_(context),
        horizon_{.steps = counts.back()},
        is_long_(counts.back() >= context.thresholds.least_long_steps) {
    if (!is_long_) return;
    horizon_.states = states;
    for (const std::int64_t count : counts)
      horizon_.stride = std::gcd(horizon_.stride, horizon_.steps - count);
    if (!equations.objective.is_probability) return;
    horizon_.negligible = 2 * underflow;
    // Few answers are so small that this shows. Those get another attempt, with a smaller margin.
    if (states && context.margin > 4 * context.rounding) {
      horizon_.negligible = context.margin * context.margin / static_cast<double>(horizon_.steps);
      context.has_used_margin = true;
    }
    if (equations.objective.graph_only) horizon_.negligible = 1;
  }

  // Collective. Calls arrive(k), perhaps again, when the values are those after counts[k] steps.
  // They still have to be covered.
  void run(const std::function<void(std::size_t)>& arrive) {
    arrive_ = arrive;
    if (context_.progress == nullptr) return pass(0, counts_.size());
    Buffer<Bounds> other;
    if (counts_.size() > 1) other.assign(equations_.values.begin(), equations_.values.end());
    context_.progress->run(equations_, is_held_, name(), taken_, context_, [&] {
      // A checkpoint lacks the points that it has passed.
      const std::size_t passed = std::ranges::lower_bound(counts_, taken_) - counts_.begin();
      if (passed > 0) {
        const std::int64_t resumed = std::exchange(taken_, 0);
        std::ranges::swap_ranges(other, equations_.values);
        pass(0, passed);
        std::ranges::copy(other, equations_.values.begin());
        taken_ = resumed;
      }
      other = Buffer<Bounds>();
      pass(passed, counts_.size());
    });
  }

  // Widens a value by all that the steps have neglected.
  Bounds covered(Bounds value) const {
    if (horizon_.negligible == 0 || value.high == 0 || value.low == 1) return value;
    const double error = 2 * horizon_.negligible * static_cast<double>(horizon_.steps);
    return {std::max(value.low * (1 - 0x1p-51) - error, 0.0),
            std::min(value.high * (1 + 0x1p-51) + error, 1.0)};
  }

 private:
  // Tells a checkpoint from those of steps that neglect or leave out something else.
  std::int64_t name() const {
    if (!is_long_) return horizon_.steps;
    const std::uint64_t hash =
        scramble(horizon_.steps) + (horizon_.states ? 1 + horizon_.stride : 0);
    return static_cast<std::int64_t>(
        scramble(scramble(hash) + std::bit_cast<std::uint64_t>(horizon_.negligible)) >> 1 | 1);
  }

  double lumped_rounding() const { return context_.rounding + 2 * Signature::error; }
  bool may_lump() const {
    return context_.may_reduce && is_long_ &&
           8 * Signature::error * static_cast<double>(horizon_.steps) < context_.accuracy() / 4;
  }

  // Collective. Skipping makes the cost of the steps hard to foresee, so they start at once. Each
  // time that their count doubles, a bisimulation may use a share of what they seem to cost.
  void pass(std::size_t first, std::size_t last) {
    // In sweeps of all states.
    constexpr double cost_of_a_round = 6;
    // A fixed point may end the steps at any time, so their work is trusted to grow only this much.
    constexpr double foresight = 8;
    const Block& graph = equations_.graph;
    const std::int64_t origin = taken_, length = counts_[last - 1] - origin;
    const auto states = static_cast<double>(graph.layout->blocks().total());
    bool is_lumping = may_lump();
    Buffer<Bounds> start;
    if (is_lumping) start.assign(equations_.values.begin(), equations_.values.end());
    std::optional<Bisimulation> bisimulation;
    double spent = 0;

    Stepper stepper(equations_, is_held_, horizon_, context_.rounding, taken_);
    std::int64_t review = 1;
    for (std::size_t point = first; point < last; ++point) {
      for (; is_lumping && review <= length / 2 && origin + review <= counts_[point]; review *= 2) {
        stepper.advance_to(origin + review, context_);
        if (stepper.is_settled()) break;
        const double budget =
            context_.thresholds.bisimulation_share *
            (1 + group_.sum(static_cast<double>(stepper.work()))) *
            std::min(foresight, static_cast<double>(length) / static_cast<double>(review));
        for (; is_lumping && spent + cost_of_a_round * states <= budget;
             spent += cost_of_a_round * states) {
          if (!bisimulation)
            bisimulation.emplace(Bisimulation::Subject{graph, equations_.rewards, start, is_held_});
          const Bisimulation::Outcome outcome = bisimulation->refine();
          is_lumping = outcome == Bisimulation::Outcome::refining;
          if (outcome != Bisimulation::Outcome::stable) continue;
          if (std::optional<Lumped> lumped = bisimulation->lump()) {
            std::ranges::copy(start, equations_.values.begin());
            taken_ = origin;
            return pass_lumped(*lumped, first, last);
          }
        }
      }
      is_lumping = is_lumping && !stepper.is_settled();
      stepper.advance_to(counts_[point], context_);
      arrive_(point);
    }
  }

  // Collective.
  void pass_lumped(Lumped& lumped, std::size_t first, std::size_t last) {
    context_.has_used_margin = true;
    std::vector<Bounds> values = lumped.carry<Bounds>(equations_.values);
    const std::vector<std::uint8_t> is_held = lumped.carry(is_held_);
    const Equations classes{.graph = lumped.graph(),
                            .objective = equations_.objective,
                            .values = values,
                            .rewards = lumped.rewards(),
                            .uniform_reward = equations_.uniform_reward};
    Horizon horizon = horizon_;
    std::vector<Index> wanted;
    if (horizon.states) horizon.states = wanted = lumped.classes_of(*horizon_.states);
    Stepper stepper(classes, is_held, horizon, lumped_rounding(), taken_);
    keeping_work(
        context_, [&] { lumped.lift(values, std::nullopt, equations_.values); },
        [&] {
          for (std::size_t point = first; point < last; ++point) {
            stepper.advance_to(counts_[point], context_);
            lumped.lift(values, horizon_.states, equations_.values);
            arrive_(point);
          }
        });
  }

  const Equations& equations_;
  Group& group_;
  std::span<const std::uint8_t> is_held_;
  std::span<const std::int64_t> counts_;
  SolverContext& context_;
  Horizon horizon_;
  bool is_long_;
  std::int64_t taken_ = 0;
  std::function<void(std::size_t)> arrive_;
};

// Collective. A step that also chooses the rows.
void take_step_with_policy(const Equations& equations, std::span<const std::uint8_t> is_held,
                           SolverContext& context) {
  const Block& graph = equations.graph;
  graph.layout->share(equations.values);
  Buffer<Bounds> results(graph.states());
  for (const Index state : graph.all_states()) {
    results[state] = is_held.empty() || is_held[state] == 0
                         ? backup(equations, state, context.rounding)
                         : equations.values[state];
  }
  std::ranges::copy(results, equations.values.begin());
  ++context.sweeps;
}

}  // namespace

void take_steps(const Equations& equations, std::span<const std::uint8_t> is_held,
                std::int64_t count, SolverContext& context) {
  const Block& graph = equations.graph;
  const auto phase = graph.comm().phase(Profile::Phase::sweep);
  if (count == 0) return;
  LeastWeights least_weights(equations, context);
  const bool has_policy = graph.group().any(!equations.policy.empty());
  const std::array counts{count - (has_policy ? 1 : 0)};
  if (counts[0] > 0) {
    Stepping stepping(equations, is_held, counts, std::nullopt, context);
    stepping.run([](std::size_t) {});
    for (const Index state : graph.all_states())
      equations.values[state] = stepping.covered(equations.values[state]);
  }
  if (has_policy) take_step_with_policy(equations, is_held, context);
  least_weights.cover_steps(count);
}

void follow_in_steps(const Equations& equations, std::span<const std::uint8_t> is_held,
                     std::int64_t taken, Curve& curve, SolverContext& context) {
  const auto phase = equations.graph.comm().phase(Profile::Phase::sweep);
  std::vector<std::int64_t> counts(curve.lengths.size());
  std::ranges::transform(curve.lengths, counts.begin(),
                         [&](double length) { return static_cast<std::int64_t>(length) - taken; });
  // Covering least weights takes the values of all states.
  if (counts.back() == 0 || LeastWeights(equations, context).has_any()) {
    for (std::int64_t before = 0; const std::int64_t count : counts) {
      take_steps(equations, is_held, count - std::exchange(before, count), context);
      curve.append(equations.values);
    }
    return;
  }
  curve.values.resize(counts.size() * curve.states.size());
  Stepping stepping(equations, is_held, counts, curve.states, context);
  stepping.run([&](std::size_t point) {
    std::ranges::transform(curve.states, curve.after(curve.lengths[point]).begin(),
                           [&](Index state) { return stepping.covered(equations.values[state]); });
  });
}

}  // namespace dist::markov
