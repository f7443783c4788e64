#include "markov/solve/certificates/sweeps.hpp"

namespace dist::markov {

Sweeps::Sweeps(const Component& component, const Objective& objective, SolverContext& context,
               ComponentSolution& solution)
    : graph_(component.graph),
      maximize_(objective.maximize),
      ceiling_(objective.is_probability ? 1 : infinity),
      context_(context),
      solution_(solution),
      margin_(std::max(context.margin, 4 * context.rounding)),
      work_(static_cast<std::int64_t>(graph_.group().max(graph_.transitions()))) {
  payoffs_.reserve(graph_.rows());
  for (const Exit& exit : component.exits) {
    payoffs_.push_back(bounds_of(exit.payoff()));
  }
  for (const Index state : graph_.all_states()) {
    if (!is_open(solution.values[state])) continue;
    order_.push_back(state);
    solution.values[state] = guess_in(component.origin[state]);
  }
  graph_.layout->share(solution.values);
}

Sweeps::Moves Sweeps::sweep(Choose choose) {
  const int end = (choose == Choose::optimistic_bound) == maximize_ ? 1 : 0;
  const Moves moves = choose == Choose::nothing
                          ? (maximize_ ? sweep<true, false>(end) : sweep<false, false>(end))
                          : (maximize_ ? sweep<true, true>(end) : sweep<false, true>(end));
  graph_.layout->share(solution_.values);
  ++context_.sweeps;
  graph_.group().allow_stop(work_);
  return graph_.group().combine(moves, [](Moves a, Moves b) {
    return Moves{std::max(a.outwards, b.outwards), std::max(a.any, b.any),
                 std::max(a.of_pessimistic_bound, b.of_pessimistic_bound)};
  });
}

template <bool maximize, bool chooses>
Sweeps::Moves Sweeps::sweep(int end) {
  const Index* first_row = graph_.first_row.data();
  const Index* first_transition = graph_.first_transition.data();
  const Index* next = graph_.next_slot.data();
  const double* probability = graph_.probability.data();
  const Bounds* payoffs = payoffs_.data();
  Bounds* values = solution_.values.data();
  const double margin = margin_;
  // A row keeps its place against one that is better only by rounding.
  const double handicap = maximize ? 1 + context_.rounding / 2 : 1 - context_.rounding / 2;

  const Pair ceiling{std::min(ceiling_, largest_low), ceiling_};
  Pair outwards{0, 0}, inwards{0, 0};
  for (const Index state : order_) {
    Pair best = maximize ? Pair{0, 0} : Pair{infinity, infinity};
    const Index old_row = chooses ? solution_.policy[state] : 0;
    Index best_row = old_row;
    double old_value = 0;
    for (Index row = first_row[state], k = first_transition[row]; row < first_row[state + 1];
         ++row) {
      Pair sum = pair_of(payoffs[row]);
      for (; k < first_transition[row + 1]; ++k) sum += probability[k] * pair_of(values[next[k]]);
      if constexpr (chooses) {
        const double value = end == 0 ? sum[0] : sum[1], leading = end == 0 ? best[0] : best[1];
        best_row = (maximize ? value > leading : value < leading) ? row : best_row;
        old_value = row == old_row ? value * handicap : old_value;
      }
      best = maximize ? greater(best, sum) : lesser(best, sum);
    }
    if constexpr (chooses) {
      const bool is_better = maximize ? best[end] > old_value : best[end] < old_value;
      solution_.policy[state] = is_better ? best_row : old_row;
    }
    best = lesser(greater(widened(best, margin), Pair{0, 0}), ceiling);
    const Pair old = pair_of(values[state]);
    // An end may also move by a quarter of `underflow`, which the widening covers.
    const Pair move = (best - old) / (lesser(best, old) + underflow / margin);
    // In this order, the NaN of an upper end that stays infinite counts as no move.
    outwards = greater(move * Pair{-1, 1}, outwards);
    inwards = greater(move * Pair{1, -1}, inwards);
    values[state] = bounds_of(best);
  }
  const double out = std::max(outwards[0], outwards[1]);
  return {out, std::max({out, inwards[0], inwards[1]}),
          greater(outwards, inwards)[maximize ? 0 : 1]};
}

}  // namespace dist::markov
