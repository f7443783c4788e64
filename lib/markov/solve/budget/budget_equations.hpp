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

}  // namespace dist::markov
