#pragma once

// What training on arrays and on files have in common.

#include "library/calls.hpp"
#include "library/train_supervisor.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::library {

problem::Training training_of(const TrainOptions& options, int ranks);

// For a caller of the library: anything short of an answer is an exception.
class Unattended : public TrainSupervisor {
 public:
  // `folder` is where the model is kept, if in any.
  Unattended(const ps::Options& options, Call& call, std::string folder = "")
      : options_(options), call_(call), folder_(std::move(folder)) {}
  virtual ~Unattended() = default;

  ps::Hooks begin() override { return hooks(); }
  bool on_trained(const problem::TrainingInput& input, const ps::Result& result,
                  const std::function<void()>& keep) override;
  ps::Hooks begin_folds(const ps::Result& /*result*/, ps::FoldsDone& /*done*/) override {
    return hooks();
  }
  bool on_fold(int fold, const ps::Folds::Held& held) override;

 protected:
  const std::string& folder() const { return folder_; }

 private:
  ps::Hooks hooks() const;
  void require_answer(ps::Stop stop, const std::string& subject,
                      const std::string& also = "") const;

  const ps::Options& options_;
  Call& call_;
  std::string folder_;
};

// Collective. Trains, hands this rank's piece of the model to `keep`, and then cross-validates. It
// may take the examples from `input`.
Trained run_trainer(Comm& comm, problem::TrainingInput& input, const problem::Training& training,
                    const std::optional<ps::Snapshot>& start, TrainSupervisor& supervisor,
                    const std::function<void(const learn::Model&)>& keep);

// Collective. Refuses ranks that cannot train together.
void check_trainers(const TrainOptions& options, const Communicator& communicator);

// Returns body(comm, call), or what it returns on the first of `threads` new ranks. Only that one
// is the caller's thread, so the others get a call that asks the caller nothing.
template <class Body>
auto on_trainers(Comm& comm, int threads, Call& call, const Body& body) {
  if (threads == 1) return body(comm, call);
  return run_ranks(threads, [&](Comm& thread) {
    silence(thread);
    Call unasked;
    return body(thread, thread.rank() == 0 ? call : unasked);
  })[0];
}

}  // namespace dist::library
