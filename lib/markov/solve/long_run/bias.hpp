#pragma once

#include "markov/solve/long_run/question.hpp"

namespace dist::markov {

// A solution of the second multichain optimality equation, for a minimum of costs.
struct Bias {
  std::vector<double> values;
  std::vector<Index>
      greedy;  // a row for each state; empty if `values` solve it within classes only
};

// Collective. `gains` has bounds for each slot, and their middles are within `error_bound` of the
// exact ones. The rows of `policy` earn them.
Bias find_bias(const Block& graph, std::span<const Bounds> gains, double error_bound,
               std::span<const Index> policy, const ClassBiases& classes, SolverContext context);

}  // namespace dist::markov
