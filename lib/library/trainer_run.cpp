#include "library/trainer_run.hpp"

#include <fmt/core.h>

#include "learn/server/train.hpp"
#include "library/keys.hpp"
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

Keys training_keys(const TrainOptions& options) {
  Keys keys;
  keys.set("train.loss", options.loss);
  keys.set("train.l2", options.l2);
  keys.set("train.l1", options.l1);
  keys.set("train.class_weight", options.class_weight);
  keys.set("train.folds", options.folds);
  keys.set("train.staleness", options.staleness);
  if (options.staleness == -1) keys.set("train.staleness", std::optional{"unbounded"});
  keys.set("train.servers", options.servers);
  keys.set("train.optimizer", options.optimizer);
  keys.set("train.learning_rate", options.learning_rate);
  keys.set("train.batch", options.batch);
  keys.set("train.epochs", options.epochs);
  keys.set("train.max_updates", options.max_updates);
  keys.set("train.tolerance", options.tolerance);
  return keys;
}

}  // namespace

problem::Training training_of(const TrainOptions& options, int ranks) {
  problem::Training training;
  config::Schema schema;
  training.declare(schema);
  schema.assign(training_keys(options).given);
  training.check(schema, ranks);
  training.solver.seed = options.seed;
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
  Keys keys = training_keys(options);
  keys.set("data.standardize", options.standardize);
  require_same(ranks.comm(), "the options",
               fmt::format("{}{} {}", keys.text(), options.seed, options.init == nullptr));
}

bool Unattended::on_trained(const problem::TrainingInput& /*input*/, const ps::Result& result,
                            const std::function<void()>& keep) {
  require_answer(result.stop, fmt::format("training, with a gap of {:.2g},", result.gap));
  keep();
  return true;
}

bool Unattended::on_fold(int fold, const ps::Folds::Held& held) {
  require_answer(
      held.stop, fmt::format("training without fold {}", fold),
      folder_.empty()
          ? ""
          : fmt::format("; the model of all rows is saved in {}, so give another out", folder_));
  return true;
}

ps::Hooks Unattended::hooks() const {
  return {.poll = [&call = call_] { return call.poll(); }};
}

void Unattended::require_answer(ps::Stop stop, const std::string& subject,
                                const std::string& also) const {
  if (stop == ps::Stop::interrupted) throw interruption();
  if (is_answer(stop, options_)) return;
  const auto [cause, remedy] = explain(stop);
  throw AgreedError(Error(ExitStatus::not_converged, "", subject + " " + cause, remedy + also));
}

Trained run_trainer(Comm& comm, problem::TrainingInput& input, const problem::Training& training,
                    const std::optional<ps::Snapshot>& start, TrainSupervisor& supervisor,
                    const std::function<void(const learn::Model&)>& keep) {
  const ps::Options& options = training.solver;
  std::optional<ps::Folds> folds;
  if (training.folds) folds.emplace(comm, input.task, *training.folds, input.data.row_numbers);

  const ps::Hooks hooks = supervisor.begin();
  // The folds need the rows again.
  ps::Task task = agree(comm, [&] { return folds ? input.task : std::move(input.task); });
  const ps::Result result = ps::train(comm, std::move(task), options, hooks, start);
  Trained trained{.objective = result.objective,
                  .gap = result.gap,
                  .gap_is_proven = result.gap_is_proven,
                  .epochs = epochs_begun(result.progress),
                  .warnings = shared_warnings(comm, input.data.warnings)};
  if (!supervisor.on_trained(input, result, [&] { keep(result.model); }) || !folds) return trained;

  ps::FoldsDone done;
  const ps::Hooks fold_hooks = supervisor.begin_folds(result, done);
  for (; done.count < training.folds; ++done.count) {
    const ps::Folds::Held held = folds->hold_out(comm, input.task, done.count, options, fold_hooks);
    if (!supervisor.on_fold(done.count, held)) return trained;
    done.short_of_tolerance += is_answer(held.stop, options) ? 0 : 1;
    done.loss += held.loss;
    done.weight += held.weight;
  }
  supervisor.end_folds(result, done);
  if (done.short_of_tolerance == 0) trained.cv_loss = done.loss / done.weight;
  return trained;
}

}  // namespace dist::library
