#pragma once

#include <sched.h>

#include <atomic>
#include <memory>

namespace dist {

// Where each rank of a node ran last, in memory that they share. It tells a waiting rank what to do
// with its core. Spinning holds up a rank on the same core for a whole time slice. Giving the core
// up loses that slice to any other busy program.
class CoreTable {
 public:
  // The entries start as 0, which is no core.
  CoreTable(std::shared_ptr<int> entries, int ranks)
      : entries_(std::move(entries)), ranks_(ranks) {}

  // Returns the rank's entry. It writes only a change, so the table stays in every cache.
  int note(int rank) const {
    const int now = sched_getcpu() + 1;
    if (entry(rank).load(std::memory_order_relaxed) != now)
      entry(rank).store(now, std::memory_order_relaxed);
    return now;
  }

  bool shares_core(int rank) const {
    const int mine = note(rank);
    for (int other = 0; other < ranks_; ++other) {
      if (other != rank && entry(other).load(std::memory_order_relaxed) == mine) return true;
    }
    return false;
  }

 private:
  std::atomic_ref<int> entry(int rank) const { return std::atomic_ref(entries_.get()[rank]); }

  std::shared_ptr<int> entries_;
  int ranks_;
};

}  // namespace dist
