#include "mdp/in_place.hpp"

#include <algorithm>
#include <cmath>

#include "mdp/interval.hpp"
#include "mdp/sparse_view.hpp"

namespace dist::mdp {
namespace {

// The order jumps about in the model, and a state's transitions lie three look-ups away.
// Unless it is inlined first, g++ takes a function that only prefetches for one without effect.
[[gnu::always_inline]] inline void prefetch_ahead(const Model& model,
                                                  std::span<const Index> coming) {
  constexpr std::size_t stage = 6;
  if (coming.size() <= 3 * stage) return;
  __builtin_prefetch(model.first_row.data() + coming[3 * stage]);
  const Index row = model.first_row[coming[2 * stage]];
  __builtin_prefetch(model.first_transition.data() + row);
  __builtin_prefetch(model.payoff.data() + row);
  const Index begin = model.first_transition[model.first_row[coming[stage]]];
  const Index end = model.first_transition[model.first_row[coming[stage] + 1]];
  for (std::int64_t k = begin; k < end + std::int64_t{7}; k += 8) {
    __builtin_prefetch(model.probability.data() + k);
    __builtin_prefetch(model.next_state.data() + k);
  }
}

}  // namespace

void sweep_in_place(const Model& model, Slots slots, std::span<const Index> order, Range part,
                    double discount, double surcharge, std::span<double> values) {
  constexpr double never_leaves = 1e-12;
  const SparseView transitions = transitions_of(model, slots.count);
  for (std::int64_t position = part.begin; position < part.end; ++position) {
    prefetch_ahead(model, order.subspan(position));
    const Index state = order[position];
    double& own = values[slots.first_own + state];
    const double before = std::isnan(own) ? 0.0 : own;
    own = std::numeric_limits<double>::quiet_NaN();

    double best = infinity;
    for (Index row = model.first_row[state]; row < model.first_row[state + 1]; ++row) {
      // Both sums in one vector, so that no branch depends on what is known.
      using Pair [[gnu::vector_size(16)]] = double;
      Pair sums{0, 0};
      for (SparseView::InnerIterator step(transitions, row); step; ++step) {
        const double next = values[step.index()];
        const Pair twice{next, next};
        sums += step.value() * (twice >= -infinity ? Pair{next, 0} : Pair{0, 1});
      }
      const double expected = sums[0], staying = sums[1];
      const double leaving = 1 - discount * staying;
      if (leaving <= never_leaves) continue;
      best = std::min(best, (model.payoff[row] + surcharge + discount * expected) / leaving);
    }
    own = std::isfinite(best) ? best : before;
  }
}

bool is_absorbing(const Model& model, Slots slots, Index state) {
  const Index begin = model.first_transition[model.first_row[state]];
  const Index end = model.first_transition[model.first_row[state + 1]];
  // Counting first leaves the transitions of nearly all states unread.
  return end - begin == model.first_row[state + 1] - model.first_row[state] &&
         std::all_of(model.next_state.begin() + begin, model.next_state.begin() + end,
                     [&](Index next) { return next == slots.first_own + state; });
}

double least_cost(const Model& model, Index state) {
  double least = infinity;
  for (Index row = model.first_row[state]; row < model.first_row[state + 1]; ++row) {
    least = std::min(least, model.payoff[row]);
  }
  return least;
}

}  // namespace dist::mdp
