#pragma once

#include "markov/solve/budget/budget.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov {

// The best probability of `left` until `right`, within a budget. A path that fails gets what the
// objective gives for staying, and one that succeeds gets 1 minus that.
struct BudgetEquations {
  const Block& graph;  // with ghosts last, and no shared rows
  Objective objective;
  const Budget& budget;
  std::span<const std::uint8_t> left, right;
  // If set, only these states' values are wanted, and any other may be wrong.
  std::optional<std::span<const Index>> seeds;
  bool wants_policy = false;
};

// Some consecutive layers with the same values, for each state, and the same policy.
struct SolvedLayers {
  std::int64_t lowest, highest;
  std::span<const Bounds> values;
  std::span<const Index> policy;
};

// Collective. Solves the layers from the highest down to 0, and hands each to take().
void solve_layers(const BudgetEquations& equations, SolverContext& context,
                  const std::function<void(const SolvedLayers&)>& take);

// Throws on all ranks alike.
[[noreturn]] void refuse_layers(double count);

}  // namespace dist::markov
