#include <fmt/core.h>

#include "collective/collective.hpp"
#include "core/units.hpp"
#include "jobs/ps/checkpoint.hpp"
#include "jobs/ps/figures.hpp"
#include "jobs/ps/input.hpp"
#include "jobs/registry.hpp"
#include "jobs/tables.hpp"
#include "problem/saved_model.hpp"
#include "ps/folds.hpp"
#include "ps/train.hpp"

namespace dist::jobs {
namespace {

// Why the run is no answer; empty if it is one.
std::string shortfall(const ps::Result& result, const ps::Options& options) {
  const bool has_rate = takes_gradient_steps(result.progress.method);
  if (result.stop == ps::Stop::diverged) {
    return fmt::format("training diverged in epoch {}, and no new model was saved\n  fix: {}",
                       epochs_begun(result.progress),
                       has_rate ? "lower --learning-rate or --staleness, or use --optimizer auto, "
                                  "which needs no learning rate"
                                : "use --optimizer auto and --standardize, and check --init");
  }
  if (is_answer(result.stop, options)) return "";

  const std::string reached = fmt::format("the saved model is {}, and the tolerance is {:g}",
                                          describe_gap(result), options.tolerance);
  if (result.stop == ps::Stop::out_of_memory) {
    return fmt::format(
        "the lbfgs optimiser does not fit in memory; {}\n  fix: add --resume, with more memory, "
        "more nodes or --optimizer sdca",
        reached);
  }
  if (result.stop == ps::Stop::precision_limit) {
    return fmt::format(
        "rounding stopped all progress; {}\n  fix: raise --tolerance or --l2, or "
        "use --standardize",
        reached);
  }
  const char* cap = result.stop == ps::Stop::epoch_cap ? "epochs" : "max-updates";
  return fmt::format(
      "stopped at the cap on {0}; {1}\n  fix: raise --{0} and add --resume, raise --tolerance, or "
      "{2}",
      cap, reached,
      options.method == ps::Method::automatic ? "raise --l2" : "use --optimizer auto");
}

// One attempt at a run. The model is saved as soon as it is trained, so that nothing that fails
// later can lose it.
class TrainingRun {
 public:
  TrainingRun(Comm& comm, Context& context, const TrainOptions& options)
      : comm_(comm),
        context_(context),
        options_(options),
        solver_(options.solver),
        input_(load_input(comm, options, context)) {
    solver_.seed = context.options().seed;
    for (const formats::TableReading& reading : input_.data.readings)
      record_reading(context, reading);
    for (const std::string& warning : input_.data.warnings) context.warn(warning);
    if (options.folds) folds_.emplace(comm, input_.task, *options.folds, input_.data.row_numbers);
  }

  Outcome run() {
    context_.begin(Phase::work);
    const ps::Result result = train();
    outcome_ = {.result = figures_of(comm_, result), .text = input_.describe()};
    if (result.stop == ps::Stop::interrupted) return ending(ExitStatus::interrupted, "");
    if (result.stop == ps::Stop::diverged) {
      if (context_.checkpoint()) outcome_.text += "what the folder held before --resume is kept\n";
      return ending(ExitStatus::not_converged, shortfall(result, solver_));
    }
    outcome_.text += fmt::format("objective {:.8g} in epoch {}, {}\n", result.objective,
                                 epochs_begun(result.progress), describe_gap(result));

    const bool is_final = is_answer(result.stop, solver_);
    FoldsDone done = context_.checkpoint() ? read_folds_done(*context_.checkpoint()) : FoldsDone{};
    context_.begin(Phase::write);
    // A higher cap or a tighter tolerance can resume from here.
    save_checkpoint(comm_, context_, result.progress, result.model, done);
    problem::write_model(comm_, context_.path(""), result.model, input_.data.form);
    record_largest_weights(comm_, context_, result.model, input_.data.form);
    if (input_.test)
      record_test(context_, ps::score_rows(comm_, result.model, *input_.test), outcome_);
    if (!is_final) return ending(ExitStatus::not_converged, shortfall(result, solver_));
    return folds_ ? cross_validate(result, done) : outcome_;
  }

  // For an error that ended run(). Once there is work to keep, it is no refusal of the input, for
  // which the run folder would be removed.
  Outcome failure(const Error& error) {
    const bool is_refusal = error.status() == ExitStatus::bad_input;
    return ending(is_refusal && has_worked_ ? ExitStatus::failed : error.status(), error.what());
  }

 private:
  Outcome ending(ExitStatus status, std::string reason) {
    outcome_.status = status;
    outcome_.reason = std::move(reason);
    return outcome_;
  }

  ps::Result train() {
    const ps::Hooks hooks{
        .on_round =
            [&](const ps::RoundEvent& round) {
              has_worked_ = round.progress.epochs > 0;
              record_round(context_, solver_, round);
            },
        .on_decision = [&](std::string_view decision) { context_.log(decision); },
        .poll = [&] { return context_.poll(); },
        .save =
            [&](const ps::Snapshot& s) { save_checkpoint(comm_, context_, s.progress, s.model); }};
    // The folds need the rows again.
    ps::Task task = agree(comm_, [&] { return folds_ ? input_.task : std::move(input_.task); });
    ps::Result result = ps::train(comm_, std::move(task), solver_, hooks, input_.start);
    has_worked_ = true;
    return result;
  }

  Outcome cross_validate(const ps::Result& result, FoldsDone done) {
    context_.begin(Phase::work);
    const int count = *options_.folds;
    const ps::Hooks hooks{
        .on_round =
            [&](const ps::RoundEvent& round) {
              context_.progress(fmt::format("fold {} of {}, epoch {}, gap {:.2g}", done.count + 1,
                                            count, epochs_begun(round.progress), round.gap),
                                static_cast<double>(done.count) / count);
            },
        .poll = [&] { return context_.poll(); },
        // A fold that is under way starts again.
        .save =
            [&](const ps::Snapshot&) {
              save_checkpoint(comm_, context_, result.progress, result.model, done);
            }};
    for (; done.count < count; ++done.count) {
      const ps::Folds::Held held = folds_->hold_out(comm_, input_.task, done.count, solver_, hooks);
      if (held.stop == ps::Stop::interrupted) return ending(ExitStatus::interrupted, "");
      done.short_of_tolerance += is_answer(held.stop, solver_) ? 0 : 1;
      done.loss += held.loss;
      done.weight += held.weight;
      context_.event("fold", {{"fold", done.count}, {"loss", held.loss / held.weight}});
    }
    // A run that is resumed with other settings must cross-validate anew.
    save_checkpoint(comm_, context_, result.progress, result.model);
    if (done.short_of_tolerance > 0) {
      return ending(
          ExitStatus::not_converged,
          fmt::format("{} of {} folds stopped short of the tolerance, so there is no "
                      "cv_loss; the model of all rows is saved\n  fix: raise --epochs and "
                      "add --resume, or raise --tolerance or --l2",
                      done.short_of_tolerance, count));
    }
    outcome_.result.set("cv_loss", done.loss / done.weight);
    outcome_.text +=
        fmt::format("cross-validated loss {:.6g} in {} folds\n", done.loss / done.weight, count);
    return outcome_;
  }

  Comm& comm_;
  Context& context_;
  const TrainOptions& options_;
  ps::Options solver_;
  TrainInput input_;
  std::optional<ps::Folds> folds_;
  bool has_worked_ = false;
  Outcome outcome_;
};

class PsTrain final : public Job {
 public:
  void declare(config::Schema& schema) override { options_.declare(schema); }
  void check(const config::Schema& schema, const RunOptions& run) override {
    options_.check(schema, run);
  }

  std::string plan(Comm& comm, const RunOptions& run) const override {
    return plan_training(comm, options_, run.ranks);
  }

  Outcome run(Comm& comm, Context& context) const override {
    TrainingRun training(comm, context, options_);
    try {
      return training.run();
    } catch (const AgreedError& error) {
      return training.failure(error);
    }
  }

 private:
  TrainOptions options_;
};

}  // namespace

JobType ps_train_job() {
  return {
      .name = "ps-train",
      .summary = "Train a linear model on a parameter server",
      .examples =
          {{"dist ps-train --train spam.svm --test held-out.svm --ranks 4",
            "fit a logistic model, and score it"},
           {"dist ps-train --train wine.csv --label quality --loss squared --l1 0.01",
            "fit a sparse regression to a table"},
           {"dist ps-train --train ads.csv --label click --ignore id --folds 5 --l2 1e-5,1e-3",
            "choose the penalty by cross-validation"}},
      .make = [] { return std::make_unique<PsTrain>(); },
      .threading = Threading::multiple,
      .best_by = "cv_loss",
  };
}

}  // namespace dist::jobs
