#pragma once

#include <dist/train.hpp>
#include <functional>
#include <optional>

#include "learn/server/folds.hpp"
#include "learn/service/training_input.hpp"

namespace dist {

// Decides what becomes of a training, and ties the command's to its run folder. All ranks make each
// call together, in this order.
class TrainSupervisor {
 public:
  // Sets the keys that only the command has.
  virtual void amend(problem::DataSettings& /*data*/, problem::Training& /*training*/) const {}
  // This rank's piece of a checkpoint, which takes the place of `init`. It must not communicate.
  virtual std::optional<ps::Snapshot> resume(const ps::Task& /*task*/) const { return {}; }
  virtual void on_input(const problem::TrainingInput& /*input*/) {}

  // All input is checked, and the work begins.
  virtual ps::Hooks begin() = 0;
  // Calls `keep` if the model is worth keeping. Says whether to go on to the folds.
  virtual bool on_trained(const problem::TrainingInput& input, const ps::Result& result,
                          const std::function<void()>& keep) = 0;

  // It may advance `done` to a checkpoint's. Both arguments outlive the hooks.
  virtual ps::Hooks begin_folds(const ps::Result& result, ps::FoldsDone& done) = 0;
  // Says whether to go on.
  virtual bool on_fold(int fold, const ps::Folds::Held& held) = 0;
  virtual void end_folds(const ps::Result& /*result*/, const ps::FoldsDone& /*done*/) {}

 protected:
  ~TrainSupervisor() = default;
};

}  // namespace dist
