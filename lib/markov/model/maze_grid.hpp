#pragma once

#include <vector>

#include "base/index.hpp"
#include "base/partition.hpp"

namespace dist::markov {

// A square of cells, a fifth of them walls, within a border of walls. The states are the cells of
// its largest free region, row by row.
//
// Every rank has to find that region. It does so by runs of free cells, which takes a few
// nanoseconds a cell, and numbers only the cells around its own states.
class MazeGrid {
 public:
  static constexpr Index wall = -1;

  // For the states of block `part` of `parts`.
  MazeGrid(std::int64_t side, std::uint64_t seed, int part, int parts);

  std::int64_t states() const { return states_; }
  // What is next to a state of the block, clockwise from above: another state, or a wall.
  Index neighbour(Index state, int direction) const {
    const std::int64_t step = direction % 2 == 0 ? -stride_ : 1;
    return state_at_[cell_of_[state - block_.begin] + (direction < 2 ? step : -step)];
  }

 private:
  std::int64_t stride_;  // of the rows with their border
  std::int64_t states_ = 0;
  Range block_;
  std::vector<Index> state_at_;        // in the rows of the block, and one more on each side
  std::vector<std::int64_t> cell_of_;  // among those, for each state of the block
};

}  // namespace dist::markov
