#pragma once

#include <functional>
#include <optional>
#include <span>

#include "markov/model/block.hpp"

namespace dist::markov {

// A graph with each edge in both directions, and none from a vertex to itself.
struct UndirectedGraph {
  // From compressed rows of directed edges.
  UndirectedGraph(std::span<const Index> first_edge, std::span<const Index> target);

  Index vertices() const { return static_cast<Index>(first.size()) - 1; }
  std::span<const Index> neighbours(Index v) const {
    return {adjacent.data() + first[v], adjacent.data() + first[v + 1]};
  }

  Scratch<std::int64_t> first;
  Scratch<Index> adjacent;
};

// The vertices in groups. A group is a small piece of the graph, or a separator, which comes right
// after the pieces that it cuts apart.
struct Dissection {
  Scratch<Index> order;
  std::vector<Index> first;  // in `order`, for each group and one past the last
};

// Nested dissection by the levels of breadth-first searches (George and Liu, 1978), on one rank.
// Gives up as soon as a separator has more than `largest_separator` vertices, as in a random graph.
// The work is spent on `group`, which may stop it.
std::optional<Dissection> dissect(const UndirectedGraph& graph, Index largest_separator,
                                  Group& group);

}  // namespace dist::markov
