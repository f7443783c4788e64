#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace dist::ps {

// A count of updates: a worker is at clock c once it has pushed c of them.
using Clock = std::int64_t;

inline constexpr Clock unbounded = std::numeric_limits<Clock>::max();

// The rule of stale synchronous parallel training (Ho et al., 2013): a read for clock c includes
// every worker's first c - staleness updates.
class Gate {
 public:
  Gate(int workers, Clock staleness) : clocks_(workers, 0), staleness_(staleness) {}

  void advance(int worker) { ++clocks_[worker]; }
  // A worker that has left holds nobody back.
  void leave(int worker) { clocks_[worker] = unbounded; }

  Clock clock(int worker) const { return clocks_[worker]; }
  Clock slowest() const { return std::ranges::min(clocks_); }
  bool all_left() const { return slowest() == unbounded; }

  bool admits(Clock read_at) const { return read_at - slowest() <= staleness_; }

  // By how many clocks the slowest of the other workers lags behind this read.
  Clock lag(int reader, Clock read_at) const {
    Clock others = read_at;
    for (int worker = 0; worker < std::ssize(clocks_); ++worker) {
      if (worker != reader) others = std::min(others, clocks_[worker]);
    }
    return read_at - others;
  }

 private:
  std::vector<Clock> clocks_;
  Clock staleness_;
};

}  // namespace dist::ps
