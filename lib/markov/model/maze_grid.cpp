#include "markov/model/maze_grid.hpp"

#include "base/buffer.hpp"
#include "base/random.hpp"

namespace dist::markov {
namespace {

// The runs of free cells in each row, and which of them touch.
class FreeRuns {
 public:
  struct Run {
    std::uint16_t first, last;  // columns; a side of 65,535 would have too many states
    Index link;                 // an earlier run of its region, or itself
  };

  FreeRuns(std::int64_t side, std::uint64_t seed) {
    runs_.reserve(side * (side / 6 + 2));  // a run starts at 16% of the cells
    Random random(seed);
    std::vector<std::uint16_t> edges(side + 2);  // where a wall and a free cell meet
    for (std::int64_t y = 0; y < side; ++y) {
      std::size_t count = 0;
      for (std::int64_t x = 0; x < side; ++x) {
        edges[count] = static_cast<std::uint16_t>(x);
        count += static_cast<std::size_t>(random.uniform() >= 0.2) ^ (count % 2);
      }
      edges[count] = static_cast<std::uint16_t>(side);
      for (std::size_t k = 0; k < count; k += 2)
        runs_.push_back({edges[k], edges[k + 1], static_cast<Index>(runs_.size())});
      first_run_.push_back(static_cast<Index>(runs_.size()));
      if (y > 0) join_rows(of_row(y - 1), of_row(y));
    }
    for (Run& run : runs_) run.link = runs_[run.link].link;
  }

  Indices of_row(std::int64_t y) const { return {first_run_[y], first_run_[y + 1]}; }
  // Its link is the first run of its region.
  const Run& operator[](Index run) const { return runs_[run]; }

  Index largest_region() const {
    Scratch<Index> cells(runs_.size(), 0);
    for (const Run& run : runs_) cells[run.link] += run.last - run.first;
    return static_cast<Index>(std::ranges::max_element(cells) - cells.begin());
  }

 private:
  Index region_of(Index run) {
    while (runs_[run].link != run) run = runs_[run].link = runs_[runs_[run].link].link;
    return run;
  }

  void join_rows(Indices above, Indices below) {
    for (Index a = above.first, b = below.first; a < above.last && b < below.last;) {
      if (runs_[a].first < runs_[b].last && runs_[b].first < runs_[a].last) {
        const Index one = region_of(a), other = region_of(b);
        runs_[std::max(one, other)].link = std::min(one, other);
      }
      const bool ends_first = runs_[a].last < runs_[b].last;
      a += static_cast<Index>(ends_first);
      b += static_cast<Index>(!ends_first);
    }
  }

  Scratch<Run> runs_;
  std::vector<Index> first_run_{0};  // for each row, and one past the last
};

}  // namespace

MazeGrid::MazeGrid(std::int64_t side, std::uint64_t seed, int part, int parts) : stride_(side + 2) {
  const FreeRuns runs(side, seed);
  const Index region = runs.largest_region();
  std::vector<std::int64_t> first_state{0};  // of each row
  for (std::int64_t y = 0; y < side; ++y) {
    for (const Index run : runs.of_row(y))
      states_ += runs[run].link == region ? runs[run].last - runs[run].first : 0;
    first_state.push_back(states_);
  }
  block_ = block_of(states_, part, parts);
  if (block_.size() == 0) return;

  const auto row_of = [&](std::int64_t state) {
    return std::ranges::upper_bound(first_state, state) - first_state.begin() - 1;
  };
  const Range rows{row_of(block_.begin) - 1, row_of(block_.end - 1) + 2};
  state_at_.assign(rows.size() * stride_, wall);
  cell_of_.reserve(block_.size());
  for (std::int64_t y = std::max<std::int64_t>(rows.begin, 0); y < std::min(rows.end, side); ++y) {
    auto state = static_cast<Index>(first_state[y]);
    for (const Index run : runs.of_row(y)) {
      for (int x = runs[run].first; runs[run].link == region && x < runs[run].last; ++x, ++state) {
        const std::int64_t cell = (y - rows.begin) * stride_ + 1 + x;
        state_at_[cell] = state;
        if (block_.contains(state)) cell_of_.push_back(cell);
      }
    }
  }
}

}  // namespace dist::markov
