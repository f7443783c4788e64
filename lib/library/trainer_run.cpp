#include "library/trainer_run.hpp"

#include <fmt/ranges.h>

#include <numeric>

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

// Each value gets the checks and messages of a single one.
std::vector<learn::Penalty> path_of(TrainOptions options) {
  const bool is_l1 = !options.l1_path.empty();
  const std::vector<double> values = is_l1 ? options.l1_path : options.l2_path;
  if (values.empty()) return {};
  std::optional<double>& varied = is_l1 ? options.l1 : options.l2;
  const char* key = is_l1 ? "train.l1" : "train.l2";
  if (is_l1 && !options.l2_path.empty()) {
    throw InputError(key, "both l1 and l2 have several values", "give one of them a single value");
  }
  if (varied) throw InputError(key, "it has both a value and a path", "leave out one of them");
  if (!options.folds) {
    throw InputError(key, "choosing among a list of values takes cross-validation",
                     "also give folds, such as 5");
  }
  std::vector<learn::Penalty> path;
  path.reserve(values.size());
  for (const double value : values) {
    varied = value;
    const problem::Training point = problem::TrainFields::read(options);
    path.push_back({point.l2, point.l1});
  }
  return path;
}

// Collective. `also` ends the message about a fold that has no answer.
double cv_loss_of(const problem::Trainer& trainer, Call& call, const std::string& also) {
  const problem::Training& training = trainer.training();
  const learn::Penalty penalty = trainer.input().task.penalty;
  const std::string at = training.path.empty()
                             ? ""
                             : fmt::format(", at l2 = {:g} and l1 = {:g},", penalty.l2, penalty.l1);
  ps::FoldsDone done;
  for (int fold = 0; fold < *training.folds; ++fold) {
    require_answer(trainer.hold_out(done, call.hooks<ps::Hooks>()).stop, training,
                   fmt::format("training without fold {}{}", fold, at), also);
  }
  return done.loss / done.weight;
}

// Collective. Returns the loss of each penalty, and leaves the trainer at the best. It starts with
// the largest, whose model is the nearest to 0.
std::vector<double> choose_penalty(problem::Trainer& trainer, Call& call) {
  const std::vector<learn::Penalty>& penalties = trainer.training().path;
  if (penalties.empty()) return {};
  std::shared_ptr<ps::Path> path;
  trainer.follow(path);
  std::vector<std::size_t> order(penalties.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) {
    return std::pair{penalties[i].l2, penalties[i].l1};
  });
  std::vector<double> losses(penalties.size());
  for (const std::size_t i : order) {
    trainer.set_penalty(penalties[i]);
    losses[i] = cv_loss_of(trainer, call, "");
  }
  trainer.set_penalty(penalties[std::ranges::min_element(losses) - losses.begin()]);
  return losses;
}

}  // namespace

problem::Training training_of(TrainOptions options, int ranks) {
  const bool is_unbounded = options.staleness == -1;
  if (is_unbounded) options.staleness.reset();
  problem::Training training = problem::TrainFields::read(options);
  if (is_unbounded) training.staleness = ps::unbounded;
  training.path = path_of(options);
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
               fmt::format("{}{} {} {} {}", problem::TrainFields::text(options), options.seed,
                           options.init == nullptr, options.l2_path, options.l1_path));
}

Trained run_trainer(Comm& comm, problem::Trainer& trainer, const std::optional<ps::Snapshot>& start,
                    Call& call, const std::string& folder,
                    const std::function<void(const learn::Model&)>& keep) {
  const problem::Training& training = trainer.training();
  const std::vector<double> losses = choose_penalty(trainer, call);
  const learn::Penalty penalty = trainer.input().task.penalty;
  const ps::Result result = trainer.train(call.hooks<ps::Hooks>(), start);
  Trained trained{.objective = result.objective,
                  .gap = result.gap,
                  .gap_is_proven = result.gap_is_proven,
                  .epochs = epochs_begun(result.progress),
                  .warnings = shared_warnings(comm, trainer.input().data.warnings),
                  .l2 = penalty.l2,
                  .l1 = penalty.l1,
                  .cv_losses = losses};
  require_answer(result.stop, training, fmt::format("training, with a gap of {:.2g},", result.gap));
  keep(result.model);
  if (!losses.empty()) trained.cv_loss = std::ranges::min(losses);
  if (!training.folds || trained.cv_loss) return trained;

  const std::string also =
      "; the model of all rows is saved in " + folder + ", so give another out";
  trained.cv_loss = cv_loss_of(trainer, call, folder.empty() ? "" : also);
  return trained;
}

}  // namespace dist::library
