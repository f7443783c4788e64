#pragma once

#include "markov/model/block.hpp"
#include "markov/solve/types.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::markov {

// Collective. The value of one state, at the first stage.
inline double value_at(Comm& comm, Range block, const Table& table, Index state) {
  const std::span<const double> values = std::span(table.values).last(block.size());
  return allreduce(comm, block.contains(state) ? values[state - block.begin] : 0.0, Sum{});
}

// Collective.
inline double gain_at(Comm& comm, Range block, const Table& table, Index state) {
  return allreduce(comm, block.contains(state) ? table.gains[state - block.begin] : 0.0, Sum{});
}

// Collective. The same for bounds, whose ghosts come last.
inline Bounds bounds_at(const Block& graph, std::span<const Bounds> values, Index state) {
  const int owner = graph.layout->blocks().owner(state);
  const bool is_own = owner == graph.comm().rank();
  return broadcast(graph.comm(), is_own ? values[state - graph.first_state] : Bounds{}, owner);
}

}  // namespace dist::markov
