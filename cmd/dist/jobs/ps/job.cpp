#include <fmt/core.h>

#include "jobs/ps/checkpoint.hpp"
#include "jobs/ps/dry_run.hpp"
#include "jobs/ps/figures.hpp"
#include "jobs/registry.hpp"
#include "jobs/tables.hpp"
#include "learn/service/saved_model.hpp"
#include "learn/service/trainer.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::jobs {
namespace {

// What the points of a path share.
struct Loaded {
  problem::TrainingInput input;
  std::shared_ptr<ps::Path> path;
};

// The model is saved as soon as it is trained, so that nothing that fails later can lose it.
class TrainingRun {
 public:
  TrainingRun(Comm& comm, Context& context, const problem::Training& training)
      : comm_(comm), context_(context), training_(training) {}

  Outcome run() && {
    std::any own;
    std::any& kept = context_.kept() != nullptr ? *context_.kept() : own;
    if (!kept.has_value())
      kept = std::make_shared<Loaded>(Loaded{load_input(comm_, training_, {.poll = poll_})});
    Loaded& loaded = *std::any_cast<std::shared_ptr<Loaded>&>(kept);
    problem::TrainingInput& input = loaded.input;
    const std::optional<ps::Snapshot> start = agree(comm_, [&]() -> std::optional<ps::Snapshot> {
      if (!context_.checkpoint()) return read_init(comm_, training_, input);
      return read_snapshot(comm_, *context_.checkpoint(), input.task.blank_model());
    });
    for (const formats::TableReading& reading : input.data.readings)
      record_reading(context_, reading);
    for (const std::string& warning : input.data.warnings) context_.warn(warning);
    problem::Trainer trainer(comm_, training_, input);
    trainer.set_penalty({training_.l2, training_.l1});
    if (context_.kept() != nullptr) trainer.follow(loaded.path);
    try {
      const ps::Result result = train(trainer, start);
      keep(input, result);
      if (outcome_.status == ExitStatus::done && training_.folds) cross_validate(trainer, result);
    } catch (const AgreedError& error) {
      // Once there is work to keep, it is no refusal, for which the run folder would be removed.
      const bool is_refusal = error.status() == ExitStatus::bad_input;
      end(is_refusal && has_worked_ ? ExitStatus::failed : error.status(), error.what());
    }
    return outcome_;
  }

 private:
  ps::Result train(problem::Trainer& trainer, const std::optional<ps::Snapshot>& start) {
    context_.begin(Phase::work);
    const auto on_round = [&](const ps::RoundEvent& round) {
      has_worked_ = round.progress.epochs > 0;
      record_round(context_, training_, round);
    };
    const auto log = [&](std::string_view decision) { context_.log(decision); };
    const auto save = [&](const ps::Snapshot& now) {
      save_checkpoint(comm_, context_, now.progress, now.model);
    };
    return trainer.train({on_round, log, poll_, save}, start);
  }

  void keep(const problem::TrainingInput& input, const ps::Result& result) {
    has_worked_ = true;
    outcome_ = {.result = figures_of(comm_, result), .text = input.describe()};
    if (result.stop == ps::Stop::interrupted) return end(ExitStatus::interrupted);
    if (result.stop == ps::Stop::diverged) {
      if (context_.checkpoint()) outcome_.text += "what the folder held before --resume is kept\n";
      return end(ExitStatus::not_converged, describe_shortfall(result, training_));
    }
    outcome_.text += fmt::format("objective {:.8g} in epoch {}, {}\n", result.objective,
                                 epochs_begun(result.progress), describe_gap(result));

    if (context_.checkpoint()) folds_ = read_folds_done(*context_.checkpoint());
    context_.begin(Phase::write);
    // A higher cap or a tighter tolerance can resume from here.
    save_checkpoint(comm_, context_, result.progress, result.model, folds_);
    problem::write_model(comm_, context_.path(""), result.model, input.data.form);
    record_largest_weights(comm_, context_, result.model, input.data.form);
    if (input.test)
      record_test(context_, ps::score_rows(comm_, result.model, *input.test), outcome_);
    if (!is_answer(result.stop, training_))
      end(ExitStatus::not_converged, describe_shortfall(result, training_));
  }

  void cross_validate(const problem::Trainer& trainer, const ps::Result& result) {
    context_.begin(Phase::work);
    const int count = *training_.folds;
    const auto show = [&](const ps::RoundEvent& round) {
      context_.progress(fmt::format("fold {} of {}, epoch {}, gap {:.2g}", folds_.count + 1, count,
                                    epochs_begun(round.progress), round.gap),
                        static_cast<double>(folds_.count) / count);
    };
    // A fold that is under way starts again.
    const auto save = [&](const ps::Snapshot&) {
      save_checkpoint(comm_, context_, result.progress, result.model, folds_);
    };
    for (int fold = folds_.count; fold < count; ++fold) {
      const auto held = trainer.hold_out(folds_, {.on_round = show, .poll = poll_, .save = save});
      if (held.stop == ps::Stop::interrupted) return end(ExitStatus::interrupted);
      context_.event("fold", {{"fold", fold}, {"loss", held.loss / held.weight}});
    }
    // A run that is resumed with other settings must cross-validate anew.
    save_checkpoint(comm_, context_, result.progress, result.model);
    if (folds_.short_of_tolerance > 0) {
      return end(ExitStatus::not_converged,
                 fmt::format("{} of {} folds stopped short of the tolerance, so there is no "
                             "cv_loss; the model of all rows is saved\n  fix: raise --epochs and "
                             "add --resume, or raise --tolerance or --l2",
                             folds_.short_of_tolerance, folds_.count));
    }
    const double loss = folds_.loss / folds_.weight;
    outcome_.result.set("cv_loss", loss);
    outcome_.text += fmt::format("cross-validated loss {:.6g} in {} folds\n", loss, count);
  }

  void end(ExitStatus status, std::string reason = "") {
    outcome_.status = status;
    outcome_.reason = std::move(reason);
  }

  Comm& comm_;
  Context& context_;
  const problem::Training& training_;
  std::function<Demand()> poll_ = [&context = context_] { return context.poll(); };
  bool has_worked_ = false;
  ps::FoldsDone folds_;
  Outcome outcome_;
};

class PsTrain final : public Job {
 public:
  void declare(config::Schema& schema) override { training_.declare(schema); }
  void check(const config::Schema& schema, const RunOptions& run) override {
    training_.seed = run.seed;
    schema.locate_errors([&] {
      training_.check_solver(run.ranks);
      training_.check_data(run.ranks);
    });
  }
  std::string plan(Comm& comm, const RunOptions& run) const override {
    return plan_training(comm, training_, run.ranks);
  }
  Outcome run(Comm& comm, Context& context) const override {
    return TrainingRun(comm, context, training_).run();
  }

 private:
  problem::Training training_;
};

}  // namespace

JobType ps_train_job() {
  return {
      .name = "ps-train",
      .summary = "Train a linear model on a parameter server",
      .examples =
          {{"dist ps-train --train spam.svm --test held-out.svm --ranks 4",
            "fit a logistic model, and score it"},
           {"dist ps-train wine.csv --label quality --loss squared --l1 0.01",
            "fit a sparse regression to a table"},
           {"dist ps-train --train ads.csv --label click --ignore id --folds 5 --l2 1e-5,1e-3",
            "choose the penalty by cross-validation"}},
      .make = [] { return std::make_unique<PsTrain>(); },
      .threading = Threading::multiple,
      .best_by = "cv_loss",
      .answers = {"objective", "cv_loss", "test_accuracy", "test_deviance", "test_rmse"},
      .inputs = {{"train", "the rows to train on"}},
      .path_keys = {"train.l2", "train.l1"},
      .path_switch = "train.folds",
  };
}

}  // namespace dist::jobs
