#pragma once

// What training on arrays and on files have in common.

#include <dist/train.hpp>

#include "learn/service/trainer.hpp"
#include "library/calls.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::library {

problem::Training training_of(TrainOptions options, int ranks);

// Collective. Trains, hands this rank's piece of the model to `keep`, and then cross-validates;
// or cross-validates a path first, and trains with its best penalty.
// Anything short of an answer is an exception. `folder` is where the model is kept, if in any.
Trained run_trainer(Comm& comm, problem::Trainer& trainer, const std::optional<ps::Snapshot>& start,
                    Call& call, const std::string& folder,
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
