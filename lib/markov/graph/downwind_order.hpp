#pragma once

#include <span>

#include "markov/model/model.hpp"

namespace dist::markov {

// The vertices first, first + 1, ... of a weighted graph, as compressed rows.
struct WeightedGraph {
  Index first = 0;
  std::span<const Index> first_edge;  // for each vertex, and one past the last
  std::span<const Index> target;      // edges to other vertices than these are ignored
  std::span<const double> weight;
};

// The vertices, counted from `first`, in an order in which most of the weight leads to earlier
// ones. A Gauss-Seidel sweep in this order solves an acyclic graph exactly and follows a chain or a
// ring along its length, however they are numbered. Serial.
//
// Strong components come in reverse topological order. Within one, the next vertex is the one with
// the largest share of its weight on vertices that are already placed: Kahn's algorithm with greedy
// breaking of cycles, known as downwind numbering (Bey and Wittum, 1997).
Scratch<Index> downwind_order(const WeightedGraph& graph);

}  // namespace dist::markov
