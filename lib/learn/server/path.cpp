#include "learn/server/path.hpp"

#include "learn/server/train.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::ps {
namespace {

constexpr int no_fold = -1;

}  // namespace

// A run to a cap, or by gradient steps, is a study whose start must not depend on other runs.
Path::Path(Comm& comm, const Task& task, const Folds& folds, const Options& options)
    : starts_warm_(options.tolerance > 0 && !options.max_updates &&
                   !takes_gradient_steps(options.method)) {
  if (starts_warm_ && options.method == Method::automatic) sums_ = FoldSums::of(comm, task, folds);
}

std::optional<Result> Path::fit_from_sums(Comm& comm, const Task& task, int fold,
                                          double tolerance) {
  if (!sums_) return std::nullopt;
  std::optional<Result> result = agree(comm, [&] {
    return summed_.try_emplace(fold, *sums_, fold, task).first->second.fit(task, tolerance);
  });
  if (allreduce(comm, int{result.has_value()}, Min{}) == 0) return std::nullopt;
  // The first rank's piece is the whole model.
  if (comm.rank() > 0) result->model = result->model.without_weights();
  last_[fold] = Snapshot{.model = result->model};
  return result;
}

Result Path::train(Comm& comm, const Task& task, const Options& options, const Hooks& hooks) {
  if (std::optional<Result> result = fit_from_sums(comm, task, no_fold, options.tolerance)) {
    const std::vector<double> none(comm.size());
    const Activity activity{none, none, none, none, {}};
    agree(comm,
          [&] { hooks.on_round({result->progress, result->objective, result->gap, activity}); });
    return std::move(*result);
  }
  std::optional<Snapshot>& last = last_[no_fold];
  Result result = ps::train(comm, agree(comm, [&] { return task; }), options, hooks, last);
  if (starts_warm_ && result.stop == Stop::converged) last = Snapshot{.model = result.model};
  return result;
}

Folds::Held Path::hold_out(Comm& comm, const Task& task, const Folds& folds, int fold,
                           const Options& options, const Hooks& hooks) {
  // A fit that needs no epoch does not poll.
  const Demand demand = agree(comm, hooks.poll);
  if (allreduce(comm, int{demand == Demand::checkpoint_and_stop}, Max{}) == 1) {
    agree(comm, [&] { hooks.save({}); });
    return {Stop::interrupted};
  }
  if (fit_from_sums(comm, task, fold, options.tolerance)) {
    const std::optional<Folds::Held> held = summed_.at(fold).score(options.tolerance);
    if (allreduce(comm, int{held.has_value()}, Min{}) == 1) return *held;
  }
  return folds.hold_out(comm, task, fold, options, hooks, starts_warm_ ? &last_[fold] : nullptr);
}

}  // namespace dist::ps
