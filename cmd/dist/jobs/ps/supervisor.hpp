#pragma once

#include "jobs/job.hpp"
#include "library/train_supervisor.hpp"

namespace dist::jobs {

// Gives a training the run's phases, events, signals and checkpoints, and works out its outcome.
// The model is saved as soon as it is trained, so that nothing that fails later can lose it.
class PsSupervisor final : public TrainSupervisor {
 public:
  PsSupervisor(Comm& comm, Context& context, const problem::DataSettings& data,
               const problem::Training& training)
      : comm_(comm), context_(context), data_(data), training_(training) {}

  void amend(problem::DataSettings& data, problem::Training& training) const override;
  std::optional<ps::Snapshot> resume(const ps::Task& task) const override;
  void on_input(const problem::TrainingInput& input) override;
  ps::Hooks begin() override;
  bool on_trained(const problem::TrainingInput& input, const ps::Result& result,
                  const std::function<void()>& keep) override;
  ps::Hooks begin_folds(const ps::Result& result, ps::FoldsDone& done) override;
  bool on_fold(int fold, const ps::Folds::Held& held) override;
  void end_folds(const ps::Result& result, const ps::FoldsDone& done) override;

  Outcome outcome(const Trained& trained);

  bool has_begun() const { return has_begun_; }
  // For an error after begin(). Once there is work to keep, it is no refusal of the input, for
  // which the run folder would be removed.
  Outcome failure(const Error& error);

 private:
  // Returns false, for not going on.
  bool end(ExitStatus status, std::string reason = "");

  Comm& comm_;
  Context& context_;
  const problem::DataSettings& data_;
  const problem::Training& training_;
  bool has_begun_ = false;
  bool has_worked_ = false;
  ps::FoldsDone resumed_folds_;
  Outcome outcome_;
};

}  // namespace dist::jobs
