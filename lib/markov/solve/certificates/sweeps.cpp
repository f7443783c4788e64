#include "markov/solve/certificates/sweeps.hpp"

#include "parallel/collective/allreduce.hpp"

namespace dist::markov {

Sweeps::Sweeps(const Component& component, const BackwardSearch& search, const Objective& objective,
               SolverContext& context, ComponentSolution& solution)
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
  if (graph_.comm().size() == 1) {
    for (Index state = 0; state < graph_.states(); ++state) {
      if (is_open(solution.values[state])) order_.push_back(state);
    }
    stage_ends_ = {order_.size()};
  } else if (getenv("STAGES")) {
    for (Index state = 0; state < graph_.states(); ++state) {
      if (is_open(solution.values[state])) order_.push_back(state);
    }
    for (int k = 1, n = atoi(getenv("STAGES")); k <= n; ++k) stage_ends_.push_back(order_.size() * k / n);
  } else {
    // Most transitions cross between ranks, so values travel no further than the ranks keep in
    // step. They follow a search from the exits, in stages that are worth a message.
    constexpr std::int64_t most_stages = 256;
    const Attractor found = search.attractor(Attractor::Rows::some, [&](Index, Index row) {
      return component.exits[row].probability > 0;
    });
    std::vector<std::int64_t> totals(found.round_ends.begin(), found.round_ends.end());
    allreduce(graph_.comm(), std::span{totals}, Sum{});
    const std::int64_t least_stage =
        std::max(context.thresholds.least_stage, totals.back() / most_stages);
    std::int64_t staged = 0;
    for (std::size_t round = 0, next = 0; round < totals.size(); ++round) {
      for (; next < found.round_ends[round]; ++next) {
        if (is_open(solution.values[found.order[next]])) order_.push_back(found.order[next]);
      }
      if (totals[round] - staged < least_stage && round + 1 < totals.size()) continue;
      staged = totals[round];
      stage_ends_.push_back(order_.size());
    }
  }
  if (getenv("DEBUG") && graph_.comm().size() > 1 && graph_.comm().rank() == 0) fprintf(stderr, "stages %zu\n", stage_ends_.size());
  std::ranges::replace(solution.values, open_value, exactly(0));
}

Sweeps::Moves Sweeps::sweep(Choose choose) {
  const int end = (choose == Choose::optimistic_bound) == maximize_ ? 1 : 0;
  std::array<double, 3> largest{};
  for (std::size_t first = 0; const std::size_t last : stage_ends_) {
    const auto stage = std::span<const Index>{order_}.subspan(first, last - first);
    const Moves moves =
        choose == Choose::nothing
            ? (maximize_ ? sweep<true, false>(stage, end) : sweep<false, false>(stage, end))
            : (maximize_ ? sweep<true, true>(stage, end) : sweep<false, true>(stage, end));
    largest = {std::max(largest[0], moves.outwards), std::max(largest[1], moves.any),
               std::max(largest[2], moves.of_pessimistic_bound)};
    Rounds once(graph_.group());
    graph_.layout->publish(stage, std::span{solution_.values}, &once);
    first = last;
  }
  if (graph_.comm().size() > 1) allreduce(graph_.comm(), std::span{largest}, Max{});
  if (getenv("DEBUG") && graph_.comm().size() > 1 && graph_.comm().rank() == 0) fprintf(stderr, "%.1e ", largest[1]);
  ++context_.sweeps;
  graph_.group().allow_stop(work_);
  return {largest[0], largest[1], largest[2]};
}

template <bool maximize, bool chooses>
Sweeps::Moves Sweeps::sweep(std::span<const Index> states, int end) {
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
  for (const Index state : states) {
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
