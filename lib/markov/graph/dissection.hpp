#pragma once

#include <functional>
#include <optional>
#include <span>

#include "markov/model/block.hpp"

namespace dist::markov {

// A graph with each edge in both directions, and none from a vertex to itself.
struct UndirectedGraph {
  UndirectedGraph() = default;
  // From compressed rows of directed edges.
  UndirectedGraph(std::span<const Index> first_edge, std::span<const Index> target);

  Index vertices() const { return static_cast<Index>(first.size()) - 1; }
  std::span<const Index> neighbours(Index v) const {
    return {adjacent.data() + first[v], adjacent.data() + first[v + 1]};
  }

  Scratch<std::int64_t> first{0};
  Scratch<Index> adjacent;
};

// The graph of the `inner` vertices, in that order, followed by their neighbours, which have no
// lists of their own. Those must be among `outer`, and `touched` gets their places in it.
UndirectedGraph subgraph(const UndirectedGraph& graph, std::span<const Index> inner,
                         std::span<const Index> outer, std::vector<Index>& touched);

// The vertices in groups. A group is a small piece of the graph, or a separator, which comes right
// after the pieces that it cuts apart.
struct Dissection {
  Scratch<Index> order;
  std::vector<Index> first;  // in `order`, for each group and one past the last
};

// Nested dissection by the levels of breadth-first searches (George and Liu, 1978), on one rank,
// of the first `inner` vertices. Gives up as soon as a separator has more than `largest_separator`
// vertices, as in a random graph. The work is spent on `group`, which may stop it.
std::optional<Dissection> dissect(const UndirectedGraph& graph, Index inner,
                                  Index largest_separator, Group& group);

// One such cut, into three groups that may be empty: about `share` of the vertices, the others, and
// their separator.
std::optional<Dissection> bisect(const UndirectedGraph& graph, Index inner, double share,
                                 Index largest_separator, Group& group);

}  // namespace dist::markov
