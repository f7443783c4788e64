#include "markov/solve/linear/front_tree.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/machine.hpp"
#include "parallel/layout/blocks.hpp"

namespace dist::linear {

// Large factors must also fit in the memory that is free, with the complements that they keep.
FactorBudget budget_for(Group& group, const System& system, double work_a_row,
                        const Thresholds& thresholds) {
  constexpr std::int64_t bytes_an_entry = 16, large_rows = 100'000;
  const double rows = group.sum(system.rows());
  FactorBudget budget{work_a_row * rows, thresholds.most_factor_entries};
  if (rows > large_rows) {
    const std::int64_t bytes = available_memory(group.comm().ranks_on_my_node());
    budget.entries = std::min(budget.entries, bytes / bytes_an_entry);
  }
  return budget;
}

// A separator's own front takes a third of its size cubed, and its children several times that.
Index largest_separator(FactorBudget budget) {
  return static_cast<Index>(std::min(std::cbrt(budget.work / 2), 1e6));
}

// Very long rows are hubs, which a dissection sets aside, so the search does not follow them.
bool spreads_too_fast(Comm& comm, const System& pattern, FactorBudget budget) {
  constexpr int most_levels = 20;
  constexpr Index hub_entries = 1000;
  const std::size_t width = std::size_t{4} * largest_separator(budget);
  const Blocks blocks(comm, pattern.rows());
  const Range own = blocks.of(comm.rank());
  std::vector<bool> is_found(blocks.total());
  std::vector<Index> level{static_cast<Index>(blocks.total() / 2)};
  for (int depth = 0; depth < most_levels && level.size() <= width; ++depth) {
    std::vector<Index> next;
    for (const Index row : level) {
      if (!own.contains(row)) continue;
      const Indices entries = pattern.entries_of(static_cast<Index>(row - own.begin));
      for (Index k = entries.first; k < entries.last && entries.size() <= hub_entries; ++k) {
        if (!is_found[pattern.column[k]]) next.push_back(pattern.column[k]);
      }
    }
    level.clear();
    for (const Index row : allgather_joined(comm, next)) {
      if (!is_found[row]) level.push_back(row);
      is_found[row] = true;
    }
  }
  return level.size() > width;
}

std::optional<FrontTree> plan_fronts(Group& alone, const markov::UndirectedGraph& graph,
                                     Index inner, FactorBudget budget) {
  std::optional<markov::Dissection> dissection =
      markov::dissect(graph, inner, largest_separator(budget), alone);
  if (!dissection) return std::nullopt;

  const Index rows = graph.vertices();
  FrontTree tree{std::move(dissection->order), Scratch<Index>(rows), Scratch<Index>(rows)};
  tree.order.resize(rows);
  std::iota(tree.order.begin() + inner, tree.order.end(), inner);
  for (Index at = 0; at < rows; ++at) tree.position[tree.order[at]] = at;
  Scratch<Index> last_front(rows, -1);  // that had each position on its boundary
  std::vector<Index> waiting;           // fronts whose parent is still to come
  for (Index f = 0; f + 1 < std::ssize(dissection->first); ++f) {
    const Indices own{dissection->first[f], dissection->first[f + 1]};
    FrontTree::Front front{.first = own.first,
                           .pivots = own.size(),
                           .subtree_rows = own.size(),
                           .first_boundary = std::ssize(tree.boundaries),
                           .first_factor_entry = tree.factor_entries};
    const auto touch = [&](Index at) {
      if (at >= own.last && std::exchange(last_front[at], f) != f) tree.boundaries.push_back(at);
    };
    for (const Index at : own) {
      tree.front_at[at] = f;
      for (const Index next : graph.neighbours(tree.order[at])) touch(tree.position[next]);
    }
    const bool keeps_rows = own.last == inner && inner < rows;
    for (Index at = inner; keeps_rows && at < rows; ++at) touch(at);
    for (; !waiting.empty(); waiting.pop_back(), ++front.children) {
      FrontTree::Front& child = tree.fronts[waiting.back()];
      if (tree.boundaries[child.first_boundary] >= own.last && !keeps_rows) break;
      child.parent = f;
      front.subtree_rows += child.subtree_rows;
      for (Index i = 0; i < child.boundary_size; ++i)
        touch(tree.boundaries[child.first_boundary + i]);
    }
    std::sort(tree.boundaries.begin() + front.first_boundary, tree.boundaries.end());
    front.boundary_size = static_cast<Index>(std::ssize(tree.boundaries) - front.first_boundary);
    if (front.boundary_size > 0) waiting.push_back(f);

    tree.factor_entries += front.shape().factor_entries();
    tree.work += front.shape().work();
    if (tree.work > budget.work || 2 * tree.factor_entries > budget.entries) return std::nullopt;
    tree.fronts.push_back(front);
    alone.allow_stop(front.pivots);
  }
  return tree;
}

}  // namespace dist::linear
