#include "markov/solve/equations.hpp"

namespace dist::markov {

// A row of n transitions has probabilities with a relative error of at most n + 4 roundings: k
// commands that draw together take 2 k of them, and give 2^k transitions. Dividing out a self-loop,
// summing the exits and the backup itself add at most five times that.
SolverContext context_for(const Block& graph, const Thresholds& thresholds, std::int64_t max_sweeps,
                          int more_roundings) {
  return {.thresholds = thresholds,
          .max_sweeps = max_sweeps,
          .rounding = 0x1p-53 * 8 *
                      (graph.group().max(std::max(graph.longest_row(), 1)) + 4 + more_roundings),
          .ranks_on_node = graph.comm().ranks_on_my_node()};
}

std::array<double, 2> extent_of(Group& group, std::span<const Bounds> values) {
  double widest = 0, largest = 0;
  for (const Bounds value : values) {
    widest = std::max(widest, value.width());
    largest = std::max(largest, value.low);
  }
  return {group.max(widest), group.max(largest)};
}

bool narrow_down(Group& group, const Tolerance& tolerance, SolverContext& context,
                 const std::function<double()>& attempt) {
  // A threshold gives no hint of how much is missing.
  constexpr double blind_factor = 1e3;
  context.tolerance = std::min(tolerance.relative, 1e-4);
  context.margin = context.tolerance / expected_steps;
  while (true) {
    context.has_used_margin = false;
    const double excess = attempt();
    context.allows_absolute_bounds = false;
    if (excess <= 1) return true;
    if (!group.any(context.has_used_margin) || context.margin <= 4 * context.rounding) return false;
    context.margin /= std::isfinite(excess) ? 8 * std::min(excess, 1e16) : blind_factor;
  }
}

}  // namespace dist::markov
