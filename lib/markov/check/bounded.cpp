#include "markov/check/bounded.hpp"

#include "markov/solve/bellman/intervals.hpp"
#include "markov/solve/certificates/least_weights.hpp"
#include "markov/solve/progress.hpp"

namespace dist::markov {
namespace {

// What backup() gives, for all states in order, with no policy and no open value to look out for.
// Returns whether any value changed.
template <bool maximize>
bool step_all(const Equations& equations, std::span<const std::uint8_t> is_held, double rounding,
              std::span<Bounds> result) {
  const Block graph = equations.graph;  // a private copy stays in registers across the stores
  const double* rewards =
      equations.rewards.empty() ? &equations.uniform_reward : equations.rewards.data();
  const Index reward_stride = equations.rewards.empty() ? 0 : 1;
  const Bounds* values = equations.values.data();
  Pair changes{0, 0};
  for (Index state = 0, states = graph.states(); state < states; ++state) {
    if (!is_held.empty() && is_held[state] != 0) continue;
    Pair best = maximize ? Pair{0, 0} : Pair{infinity, infinity};
    for (const Index row : graph.rows_of(state)) {
      const Pair value = row_bounds<false>(graph, values, row,
                                           rewards[std::ptrdiff_t{row} * reward_stride], rounding);
      best = maximize ? greater(best, value) : lesser(best, value);
    }
    const Pair change = best - pair_of(values[state]);
    changes = greater(greater(change, -change), changes);  // a NaN is infinity less itself
    result[state] = bounds_of(best);
  }
  return changes[0] + changes[1] > 0;
}

}  // namespace

void take_steps(const Equations& equations, std::span<const std::uint8_t> is_held,
                std::int64_t count, SolverContext& context) {
  const auto phase = equations.graph.comm().phase(Profile::Phase::sweep);
  if (count == 0) return;
  constexpr int steps_a_check = 16;  // for a fixed point, which takes a reduction
  const Block& graph = equations.graph;
  const auto work = static_cast<std::int64_t>(graph.group().max(graph.transitions()));
  LeastWeights least_weights(equations, context);
  Equations current = equations;
  std::int64_t taken = 0;
  Buffer<Bounds> other;
  const auto take_the_rest = [&] {
    other.assign(equations.values.begin(), equations.values.end());
    for (std::span<Bounds> next = other; taken < count; ++context.sweeps) {
      graph.layout->share(current.values);
      const bool has_changed =
          (equations.objective.maximize ? step_all<true> : step_all<false>)(current, is_held,
                                                                            context.rounding, next);
      if (++taken % steps_a_check == 0 && !graph.group().any(has_changed)) taken = count;
      for (Index state = 0; taken == count && state < std::ssize(equations.policy); ++state) {
        if (is_held.empty() || is_held[state] == 0)
          backup(current, state, context.rounding);  // for its choice of row
      }
      std::swap(next, current.values);
      graph.group().allow_stop(work);
    }
  };
  context.progress != nullptr
      ? context.progress->run(current, is_held, count, taken, context, take_the_rest)
      : take_the_rest();
  if (current.values.data() == other.data()) std::ranges::copy(other, equations.values.begin());
  least_weights.cover_steps(count);
}

}  // namespace dist::markov
