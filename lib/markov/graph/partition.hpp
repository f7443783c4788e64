#pragma once

#include <optional>
#include <vector>

#include "markov/graph/partition_limits.hpp"
#include "markov/model/model.hpp"
#include "parallel/layout/group.hpp"

namespace dist::markov {

// Other numbers for a model's states, and other blocks. It is the same on every rank.
struct Partition {
  Buffer<Index> order;             // the given numbers, in the new order
  std::vector<Index> first_state;  // of each rank's new block, and one past the last
};

// Collective. A transition is far if it leads to another rank, or out of the cache. If many are,
// this orders the states by the levels of a breadth-first search from a peripheral one (Cuthill and
// McKee, 1969), on rank 0. It gives nothing unless that halves them.
std::optional<Partition> partition_by_graph(Group& group, const Model& model,
                                            const PartitionLimits& limits);

}  // namespace dist::markov
