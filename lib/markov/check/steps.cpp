#include "base/buffer.hpp"
#include "markov/check/backup.hpp"
#include "markov/check/flood.hpp"
#include "markov/check/least_weights.hpp"
#include "markov/explore/ghosts.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::check {
namespace {

// What backup() gives, for all states in order, with no policy and no open value to look out for.
// Returns whether any value changed.
template <bool maximize>
bool step_all(const Equations& equations, std::span<const std::uint8_t> is_held, double rounding,
              std::span<Bounds> result) {
  const Graph& graph = equations.graph;
  const Index *first_row = graph.first_row.data(), *first = graph.first_transition.data(),
              *next = graph.next.data();
  const double* probability = graph.probability.data();
  const double* rewards =
      equations.rewards.empty() ? &equations.uniform_reward : equations.rewards.data();
  const Index reward_stride = equations.rewards.empty() ? 0 : 1;
  const Bounds* values = equations.values.data();
  Pair changes{0, 0};
  for (Index state = 0, states = graph.states(); state < states; ++state) {
    if (!is_held.empty() && is_held[state] != 0) continue;
    Pair best = maximize ? Pair{0, 0} : Pair{infinity, infinity};
    for (Index row = first_row[state]; row < first_row[state + 1]; ++row) {
      Pair value = pair_of(values[next[first[row]]]);
      if (first[row + 1] - first[row] > 1) {
        Mean mean;
        for (Index k = first[row]; k < first[row + 1]; ++k)
          mean.add(probability[k], values[next[k]]);
        value = mean.result(rounding);
      }
      value = plus_reward(value, rewards[std::ptrdiff_t{row} * reward_stride], rounding);
      best = maximize ? greater(best, value) : lesser(best, value);
    }
    const Pair change = best - pair_of(values[state]);
    changes = greater(greater(change, -change), changes);  // a NaN is infinity less itself
    result[state] = bounds_of(best);
  }
  return changes[0] + changes[1] > 0;
}

}  // namespace

void Effort::spend(Comm& comm, std::int64_t work) {
  if (comm.size() == 1) {
    spend(work);
  } else {
    agree(comm, [&] { spend(work + 1024); });
  }
}

// A row of n transitions has probabilities with a relative error of at most n + 4 roundings: k
// commands that draw together take 2 k of them, and give 2^k transitions. Dividing out a self-loop,
// summing the exits and the backup itself add at most five times that.
Effort effort_for(Comm& comm, const Graph& graph) {
  Index longest = 1;
  for (Index row = 0; row < graph.rows(); ++row)
    longest = std::max(longest, graph.transitions_of(row).size());
  Effort effort;
  effort.rounding = 0x1p-53 * 8 * (allreduce(comm, longest, Max{}) + 4);
  effort.ranks_on_node = comm.ranks_on_my_node();
  return effort;
}

void take_steps(Comm& comm, const Equations& equations, std::span<const std::uint8_t> is_held,
                std::int64_t count, Effort& effort) {
  if (count == 0) return;
  const Graph& graph = equations.graph;
  const std::int64_t steps = count;
  LeastWeights least_weights(comm, equations, effort);
  Buffer<Bounds> other(equations.values.begin(), equations.values.end());
  Equations current = equations;
  std::span<Bounds> next = other;
  for (; count > 0; --count, ++effort.sweeps) {
    explore::share(comm, graph, current.values);
    const bool has_changed =
        (equations.goal.maximize ? step_all<true> : step_all<false>)(current, is_held,
                                                                     effort.rounding, next);
    if (!on_any_rank(comm, has_changed)) count = 1;
    for (Index state = 0; count == 1 && state < std::ssize(equations.policy); ++state) {
      if (is_held.empty() || is_held[state] == 0)
        backup(current, state, effort.rounding);  // for its choice of row
    }
    std::swap(next, current.values);
    effort.spend(comm, graph.transitions());
  }
  if (current.values.data() == other.data()) std::ranges::copy(other, equations.values.begin());
  least_weights.cover_steps(steps);
}

}  // namespace dist::check
