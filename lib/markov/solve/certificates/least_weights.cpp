#include "markov/solve/certificates/least_weights.hpp"

#include <cmath>

namespace dist::markov {
namespace {

// Dividing by a command's sum may have raised it a little.
bool is_least_weight(double weight) { return weight > 0 && weight < 2 * least_weight; }

}  // namespace

// The rounding of a row is above 2^-50 for each of its transitions.
LeastWeights::LeastWeights(const Equations& equations, const SolverContext& context)
    : equations_(equations), leak_(2 * least_weight * 0x1p50 * context.rounding) {
  has_any_ = !equations.objective.graph_only &&
             equations_.graph.group().any(
                 std::ranges::any_of(equations.graph.probability, is_least_weight) ||
                 std::ranges::any_of(equations.rewards, is_least_weight));
  if (has_any_) start_.assign(equations.values.begin(), equations.values.end());
}

bool LeastWeights::is_least(Index row) const {
  const Block& graph = equations_.graph;
  bool found = is_least_weight(equations_.reward(row));
  for (const Index k : graph.transitions_of(row)) found |= is_least_weight(graph.probability[k]);
  return found;
}

// At least 1, which covers a least reward too.
double LeastWeights::largest_value() const {
  double most = 0;
  for (Index state = 0; state < equations_.graph.states(); ++state) {
    for (const Bounds value : {start_[state], equations_.values[state]}) {
      if (value.low < infinity) most = std::max(most, value.high);
    }
  }
  return 1 + equations_.graph.group().max(most);
}

void LeastWeights::widen(Index slot, double error) const {
  Bounds& value = equations_.values[slot];
  if (value.width() == 0 || error == 0) return;
  const double ceiling = equations_.objective.is_probability ? 1 : infinity;
  value = {std::max(std::nextafter(value.low - error, 0.0), 0.0),
           std::min(std::nextafter(value.high + error, infinity), ceiling)};
}

void LeastWeights::cover_steps(std::int64_t count) {
  if (!has_any_) return;
  const double error = 2 * static_cast<double>(count) * leak_ * largest_value();
  for (Index state = 0; state < equations_.graph.states(); ++state) widen(state, error);
}

void LeastWeights::cover_solution(const std::function<void(const Equations&)>& solve) {
  if (!has_any_) return;
  const Block& graph = equations_.graph;
  // The most such rows that a policy expects to take.
  std::vector<double> counted(graph.rows());
  for (Index row = 0; row < graph.rows(); ++row) counted[row] = is_least(row) ? 1 : 0;
  std::vector<Bounds> visits(graph.slots.count, exactly(0));
  for (Index state = 0; state < graph.states(); ++state) {
    if (is_open(start_[state]) && equations_.values[state].width() > 0) visits[state] = open_value;
  }
  solve({.graph = graph, .values = visits, .rewards = counted});

  // A true reward is at most twice the largest here, if least weights are seldom taken.
  const bool are_taken_often = equations_.graph.group().any(
      std::ranges::any_of(visits, [&](Bounds count) { return count.high * leak_ > 0.25; }));
  const double most = largest_value();
  const double stake =
      are_taken_often && !equations_.objective.is_probability ? infinity : 2 * most;
  for (Index slot = 0; slot < graph.slots.count; ++slot) {
    if (visits[slot].high > 0) widen(slot, std::max(visits[slot].high * leak_, underflow) * stake);
  }
}

}  // namespace dist::markov
