#include "learn/service/trainer.hpp"

#include "learn/server/train.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::problem {

Trainer::Trainer(Comm& comm, const Training& training, TrainingInput& input)
    : comm_(comm), training_(training), input_(input) {
  if (training.folds) folds_.emplace(comm, input.task, *training.folds, input.data.row_numbers);
}

void Trainer::follow(std::shared_ptr<ps::Path>& path) {
  if (!path) path = std::make_shared<ps::Path>(comm_, input_.task, *folds_, training_);
  path_ = path;
}

ps::Result Trainer::train(const ps::Hooks& hooks, const std::optional<ps::Snapshot>& start) {
  if (path_ && !start) return path_->train(comm_, input_.task, training_, hooks);
  // The folds need the rows again.
  ps::Task task = agree(comm_, [&] { return folds_ ? input_.task : std::move(input_.task); });
  return ps::train(comm_, std::move(task), training_, hooks, start);
}

ps::Folds::Held Trainer::hold_out(ps::FoldsDone& done, const ps::Hooks& hooks) const {
  const ps::Folds::Held held =
      path_ ? path_->hold_out(comm_, input_.task, *folds_, done.count, training_, hooks)
            : folds_->hold_out(comm_, input_.task, done.count, training_, hooks);
  if (held.stop == ps::Stop::interrupted) return held;
  ++done.count;
  done.short_of_tolerance += is_answer(held.stop, training_) ? 0 : 1;
  done.loss += held.loss;
  done.weight += held.weight;
  return held;
}

}  // namespace dist::problem
