#pragma once

#include "learn/server/path.hpp"
#include "learn/service/training_input.hpp"

namespace dist::problem {

// Trains, and then cross-validates fold by fold, so that the caller can save the model in between.
// All methods are collective.
class Trainer {
 public:
  // The last check of the input. Both arguments must outlive it.
  Trainer(Comm& comm, const Training& training, TrainingInput& input);

  // From now on each fit draws on those made before with the same `path`, which starts as null and
  // may outlive this trainer. It needs folds.
  void follow(std::shared_ptr<ps::Path>& path);
  void set_penalty(learn::Penalty penalty) { input_.task.penalty = penalty; }

  // Once only, as it may take the examples from the input.
  ps::Result train(const ps::Hooks& hooks = {}, const std::optional<ps::Snapshot>& start = {});
  // Scores the next fold, and adds it to `done` unless it was interrupted.
  ps::Folds::Held hold_out(ps::FoldsDone& done, const ps::Hooks& hooks = {}) const;

  const Training& training() const { return training_; }
  const TrainingInput& input() const { return input_; }

 private:
  Comm& comm_;
  const Training& training_;
  TrainingInput& input_;
  std::optional<ps::Folds> folds_;
  std::shared_ptr<ps::Path> path_;
};

}  // namespace dist::problem
