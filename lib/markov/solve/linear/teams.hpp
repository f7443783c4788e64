#pragma once

#include <deque>

#include "markov/solve/linear/front_tree.hpp"
#include "markov/solve/linear/thresholds.hpp"

namespace dist::linear {

// The top of a nested dissection, with a subtree for each rank (George, Liu and Ng, 1989). All
// ranks share the first separator. The two parts that it leaves go to the two halves of that team,
// and so on. Rows are named by their positions: a separator follows its two parts.
struct Teams {
  // A front that this rank has a share of.
  struct Level {
    std::optional<Comm> own_comm;  // none for the first level, which has the group's
    std::optional<Group> team;
    Index pivots = 0;
    std::vector<Index> positions;  // ascending: the separator's, and then its boundary's

    struct Part {
      int first_rank = 0;
      bool is_shared = false;     // if not, that rank has it as its subtree
      Index pivots = 0;           // of its own front, if it is shared
      std::vector<Index> places;  // of its boundary, in this front
    };
    std::array<Part, 2> parts;

    const Part& own_part() { return parts[team->comm().rank() < parts[1].first_rank ? 0 : 1]; }
  };
  // The positions from `first` to that of the next one. It is a subtree, or the pivots of a level.
  struct Stretch {
    Index first = 0;
    int rank = 0;    // that has the subtree, or leads the team
    int level = -1;  // -1 for a subtree
  };

  std::deque<Level> levels;  // from the top down
  // This rank's subtree, if it has one. Its rows are `own`, and then `boundary`.
  std::optional<FrontTree> subtree;
  Indices own;
  std::vector<Index> boundary;

  std::vector<Stretch> stretches;  // of all ranks, ascending
  Scratch<Index> position;         // of each row of this rank's block
};

// Collective. Only the columns of `pattern` are read, and rank 0 gathers them for the first cut.
// Nothing if the work of all ranks, or the entries of one, would exceed the budget. May throw
// AgreedStop.
std::optional<Teams> plan_teams(Group& group, const System& pattern, FactorBudget budget,
                                const Thresholds& thresholds);

}  // namespace dist::linear
