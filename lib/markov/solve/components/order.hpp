#pragma once

#include "markov/solve/equations.hpp"

// Both solve the strongly connected components of the open states in topological order.
namespace dist::markov {

// For a graph of one rank. Its values may have further slots, which are solved.
void solve_serial_components(const Equations& equations, SolverContext& context);

// Collective.
void solve_distributed_components(const Equations& equations, SolverContext& context,
                                  std::span<const Index> levels);

}  // namespace dist::markov
