#pragma once

#include "learn/server/folds.hpp"
#include "learn/service/training_input.hpp"

namespace dist::problem {

// Trains, and then cross-validates fold by fold, so that the caller can save the model in between.
// All methods are collective.
class Trainer {
 public:
  // The last check of the input. Both arguments must outlive it.
  Trainer(Comm& comm, const Training& training, TrainingInput& input);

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
};

}  // namespace dist::problem
