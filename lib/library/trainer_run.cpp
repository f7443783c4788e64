#include "library/trainer_run.hpp"

#include <fmt/core.h>

#include "parallel/collective/agree.hpp"

namespace dist::library {
namespace {

// What ended a training that has no answer, and the remedy.
std::pair<const char*, const char*> explain(ps::Stop stop) {
  switch (stop) {
    case ps::Stop::diverged:
      return {"diverged",
              R"(lower learning_rate or staleness, standardize, or use the optimizer "auto")"};
    case ps::Stop::out_of_memory:
      return {"ran out of memory", R"(use more nodes, or the optimizer "sdca")"};
    case ps::Stop::precision_limit:
      return {"was stopped by rounding", "raise tolerance or l2, or standardize"};
    default:
      return {"stopped at its cap on epochs or updates",
              R"(raise the cap, tolerance or l2, or use the optimizer "auto")"};
  }
}

void require_answer(ps::Stop stop, const ps::Options& options, const std::string& subject,
                    const std::string& also = "") {
  if (stop == ps::Stop::interrupted) throw interruption();
  if (is_answer(stop, options)) return;
  const auto [cause, remedy] = explain(stop);
  throw AgreedError(Error(ExitStatus::not_converged, "", subject + " " + cause, remedy + also));
}

}  // namespace

problem::Training training_of(TrainOptions options, int ranks) {
  const bool is_unbounded = options.staleness == -1;
  if (is_unbounded) options.staleness.reset();
  problem::Training training = problem::TrainFields::read(options);
  if (is_unbounded) training.staleness = ps::unbounded;
  training.seed = options.seed;
  training.check_solver(ranks);
  return training;
}

void check_trainers(const TrainOptions& options, const Communicator& communicator) {
  Ranks ranks(communicator);
  agree(ranks.comm(), [&] {
    check_threads(options.ranks, communicator);
    if (communicator.size() > 1 && !Internals::state(communicator)->may_use_threads) {
      throw InputError("", "training on several processes needs MPI_THREAD_MULTIPLE",
                       "start MPI with MPI_Init_thread");
    }
  });
  require_same(ranks.comm(), "the options",
               fmt::format("{}{} {}", problem::TrainFields::text(options), options.seed,
                           options.init == nullptr));
}

Trained run_trainer(Comm& comm, problem::Trainer& trainer, const std::optional<ps::Snapshot>& start,
                    Call& call, const std::string& folder,
                    const std::function<void(const learn::Model&)>& keep) {
  const problem::Training& training = trainer.training();
  const ps::Result result = trainer.train(call.hooks<ps::Hooks>(), start);
  Trained trained{.objective = result.objective,
                  .gap = result.gap,
                  .gap_is_proven = result.gap_is_proven,
                  .epochs = epochs_begun(result.progress),
                  .warnings = shared_warnings(comm, trainer.input().data.warnings)};
  require_answer(result.stop, training, fmt::format("training, with a gap of {:.2g},", result.gap));
  keep(result.model);
  if (!training.folds) return trained;

  const std::string also =
      "; the model of all rows is saved in " + folder + ", so give another out";
  ps::FoldsDone done;
  for (int fold = 0; fold < *training.folds; ++fold) {
    require_answer(trainer.hold_out(done, call.hooks<ps::Hooks>()).stop, training,
                   fmt::format("training without fold {}", fold), folder.empty() ? "" : also);
  }
  trained.cv_loss = done.loss / done.weight;
  return trained;
}

}  // namespace dist::library
