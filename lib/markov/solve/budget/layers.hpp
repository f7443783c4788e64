#pragma once

#include "markov/solve/budget/budget_equations.hpp"

namespace dist::markov {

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
