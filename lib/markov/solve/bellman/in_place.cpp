#include "markov/solve/bellman/in_place.hpp"

#include <cmath>

namespace dist::markov {
namespace {

// The order jumps about in the model, and a state's transitions lie three look-ups away.
// Unless it is inlined first, g++ takes a function that only prefetches for one without effect.
[[gnu::always_inline]] inline void prefetch_ahead(const Block& block,
                                                  std::span<const Index> coming) {
  constexpr std::size_t stage = 6;
  if (coming.size() <= 3 * stage || !block.distribution.empty()) return;
  __builtin_prefetch(block.first_row.data() + coming[3 * stage]);
  const Index row = block.first_row[coming[2 * stage]];
  __builtin_prefetch(block.first_transition.data() + row);
  __builtin_prefetch(block.cost.data() + row);
  const Index begin = block.first_transition[block.first_row[coming[stage]]];
  const Index end = block.first_transition[block.first_row[coming[stage] + 1]];
  for (std::int64_t k = begin; k < end + std::int64_t{7}; k += 8) {
    __builtin_prefetch(block.probability.data() + k);
    __builtin_prefetch(block.next_slot.data() + k);
  }
}

}  // namespace

void sweep_in_place(const Block& block, std::span<const Index> order, Range part, double discount,
                    double extra_cost, std::span<double> values) {
  constexpr double never_leaves = 1e-12;
  for (std::int64_t position = part.begin; position < part.end; ++position) {
    prefetch_ahead(block, order.subspan(position));
    const Index state = order[position];
    double& own = values[block.slot_of(state)];
    const double before = std::isnan(own) ? 0.0 : own;
    own = std::numeric_limits<double>::quiet_NaN();

    double best = infinity;
    for (const Index row : block.rows_of(state)) {
      // Both sums in one vector, so that no branch depends on what is known.
      Pair sums{0, 0};
      for (const Index k : block.transitions_of(row)) {
        const double next = values[block.next_slot[k]];
        const Pair twice{next, next};
        sums += block.probability[k] * (twice >= -infinity ? Pair{next, 0} : Pair{0, 1});
      }
      const double expected = sums[0], staying = sums[1];
      const double leaving = 1 - discount * staying;
      if (leaving <= never_leaves) continue;
      best = std::min(best, (block.cost[row] + extra_cost + discount * expected) / leaving);
    }
    own = std::isfinite(best) ? best : before;
  }
}

}  // namespace dist::markov
