#pragma once

#include <optional>

#include "markov/graph/dissection.hpp"
#include "markov/solve/linear/front.hpp"
#include "markov/solve/linear/system.hpp"
#include "markov/solve/linear/thresholds.hpp"

namespace dist::linear {

// The symbolic part of the multifrontal method: which rows each front eliminates, and which later
// rows that touches. It depends only on where the entries are. Rows are named by their positions in
// a nested dissection, and a front follows its children.
struct FrontTree {
  struct Front {
    Index first = 0;  // of its pivots
    Index pivots = 0;
    Index boundary_size = 0;
    Index children = 0;
    Index parent = -1;
    Index subtree_rows = 0;
    std::int64_t first_boundary = 0;
    std::int64_t first_factor_entry = 0;

    FrontShape shape() const { return {pivots + boundary_size, pivots}; }
  };

  Scratch<Index> order;     // the row at each position
  Scratch<Index> position;  // of each row
  Scratch<Index> front_at;  // that eliminates each position
  std::vector<Front> fronts;
  Scratch<Index> boundaries;  // each front's ascend
  std::int64_t factor_entries = 0;
  double work = 0;  // multiplications to factor

  std::span<const Index> boundary_of(const Front& front) const {
    return std::span{boundaries}.subspan(front.first_boundary, front.boundary_size);
  }
};

struct FactorBudget {
  double work = 0;
  std::int64_t entries = 0;
};
// Collective.
FactorBudget budget_for(Group& group, const System& system, double work_a_row,
                        const Thresholds& thresholds);

// For the first `inner` vertices of a graph on one rank. The others are kept: they stay in their
// places, and are the boundary of the last front. Nothing if factoring would exceed the budget. May
// throw AgreedStop.
std::optional<FrontTree> plan_fronts(Group& alone, const markov::UndirectedGraph& graph,
                                     Index inner, FactorBudget budget);

Index largest_separator(FactorBudget budget);
// Collective. Whether a search from one row soon meets a level that is far larger, as in a random
// graph. That costs far less to find out than a dissection that fails.
bool spreads_too_fast(Comm& comm, const System& pattern, FactorBudget budget);

}  // namespace dist::linear
