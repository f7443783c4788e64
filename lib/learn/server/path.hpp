#pragma once

#include <map>

#include "learn/server/summed_fit.hpp"

namespace dist::ps {

// What the fits of one penalty leave to those of the next. Calls are collective, and their tasks
// may differ only in the penalty.
//
// The squared loss on few columns is fitted from sums, which take one pass for the whole path. Any
// other fit, and any that the sums cannot prove, starts from the last model of the same rows.
class Path {
 public:
  Path(Comm& comm, const Task& task, const Folds& folds, const Options& options);
  Path(const Path&) = delete;
  Path& operator=(const Path&) = delete;

  Result train(Comm& comm, const Task& task, const Options& options, const Hooks& hooks);
  Folds::Held hold_out(Comm& comm, const Task& task, const Folds& folds, int fold,
                       const Options& options, const Hooks& hooks);

 private:
  std::optional<Result> fit_from_sums(Comm& comm, const Task& task, int fold, double tolerance);

  bool starts_warm_;
  std::optional<FoldSums> sums_;
  // Both by the fold that is left out.
  std::map<int, SummedFit> summed_;
  std::map<int, std::optional<Snapshot>> last_;
};

}  // namespace dist::ps
