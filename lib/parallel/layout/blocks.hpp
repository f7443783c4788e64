#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/index.hpp"
#include "base/partition.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"

namespace dist {

// Which rank owns which states: they are numbered through all ranks, rank 0's first.
class Blocks {
 public:
  // Collective.
  Blocks(Comm& comm, std::int64_t own_states) : first_{0, own_states} {
    if (comm.size() == 1) return;
    first_ = allgather(comm, own_states);
    first_.insert(first_.begin(), 0);
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
  }

  Range of(int rank) const { return {first_[rank], first_[rank + 1]}; }
  std::int64_t total() const { return first_.back(); }
  int owner(Index state) const {
    return static_cast<int>(std::ranges::upper_bound(first_, state) - first_.begin()) - 1;
  }

  // The number of a rank's first state. Throws on all ranks alike if an Index cannot hold every
  // one.
  Index first(int rank) const {
    if (total() <= max_index) return static_cast<Index>(first_[rank]);
    throw AgreedError(InputError("", "over 2,147,483,647 states would have to be numbered",
                                 "make the model smaller"));
  }

 private:
  std::vector<std::int64_t> first_;
};

}  // namespace dist
