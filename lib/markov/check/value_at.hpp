#pragma once

#include "markov/solve/types.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::analysis {

// Collective. The value of one state, at the first stage.
inline double value_at(Comm& comm, Range block, const vi::Table& table, mdp::Index state) {
  const std::span<const double> values = std::span(table.values).last(block.size());
  return allreduce(comm, block.contains(state) ? values[state - block.begin] : 0.0, Sum{});
}

}  // namespace dist::analysis
