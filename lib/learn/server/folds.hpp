#pragma once

#include "base/partition.hpp"
#include "learn/server/types.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

// Cross-validation. Row i of the input is in fold i mod count.
class Folds {
 public:
  // Collective. `row_numbers` says, run after run, which rows of the input this rank's examples
  // are. Refuses folds that leave a model without rows, or without rows of some class.
  Folds(Comm& comm, const Task& task, int count, std::span<const Range> row_numbers);

  struct Held {
    Stop stop = Stop::converged;  // how training on the other folds ended
    double loss = 0;              // summed over the fold's rows, with their weights
    double weight = 0;
  };
  // Collective. Trains on the other folds, as if they were all the input, and scores this one.
  // Training starts from what `last` holds, and leaves its model there.
  Held hold_out(Comm& comm, const Task& task, int fold, const Options& options,
                const Hooks& hooks = {}, std::optional<Snapshot>* last = nullptr) const;

  int count() const { return count_; }
  int fold_of(std::int64_t row) const { return fold_of_row_[row]; }

 private:
  int count_;
  Buffer<int> fold_of_row_;
};

// How far cross-validation has come.
struct FoldsDone {
  int count = 0;
  int short_of_tolerance = 0;
  double loss = 0;
  double weight = 0;
};

}  // namespace dist::ps
