#include "jobs/ps/supervisor.hpp"

#include <fmt/core.h>

#include "jobs/ps/checkpoint.hpp"
#include "jobs/ps/figures.hpp"
#include "jobs/tables.hpp"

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

}  // namespace

void PsSupervisor::amend(problem::DataSettings& data, problem::Training& training) const {
  data.test = data_.test;
  training.solver.straggler = training_.solver.straggler;
}

std::optional<ps::Snapshot> PsSupervisor::resume(const ps::Task& task) const {
  if (!context_.checkpoint()) return {};
  return read_snapshot(comm_, *context_.checkpoint(), task.blank_model());
}

void PsSupervisor::on_input(const problem::TrainingInput& input) {
  for (const formats::TableReading& reading : input.data.readings)
    record_reading(context_, reading);
  for (const std::string& warning : input.data.warnings) context_.warn(warning);
}

ps::Hooks PsSupervisor::begin() {
  has_begun_ = true;
  context_.begin(Phase::work);
  return {
      .on_round =
          [this](const ps::RoundEvent& round) {
            has_worked_ = round.progress.epochs > 0;
            record_round(context_, training_.solver, round);
          },
      .on_decision = [this](std::string_view decision) { context_.log(decision); },
      .poll = [this] { return context_.poll(); },
      .save =
          [this](const ps::Snapshot& s) { save_checkpoint(comm_, context_, s.progress, s.model); }};
}

bool PsSupervisor::on_trained(const problem::TrainingInput& input, const ps::Result& result,
                              const std::function<void()>& keep) {
  has_worked_ = true;
  outcome_ = {.result = figures_of(comm_, result), .text = input.describe()};
  if (result.stop == ps::Stop::interrupted) return end(ExitStatus::interrupted);
  if (result.stop == ps::Stop::diverged) {
    if (context_.checkpoint()) outcome_.text += "what the folder held before --resume is kept\n";
    return end(ExitStatus::not_converged, shortfall(result, training_.solver));
  }
  outcome_.text += fmt::format("objective {:.8g} in epoch {}, {}\n", result.objective,
                               epochs_begun(result.progress), describe_gap(result));

  if (context_.checkpoint()) resumed_folds_ = read_folds_done(*context_.checkpoint());
  context_.begin(Phase::write);
  // A higher cap or a tighter tolerance can resume from here.
  save_checkpoint(comm_, context_, result.progress, result.model, resumed_folds_);
  keep();
  record_largest_weights(comm_, context_, result.model, input.data.form);
  if (input.test) record_test(context_, ps::score_rows(comm_, result.model, *input.test), outcome_);
  return is_answer(result.stop, training_.solver) ||
         end(ExitStatus::not_converged, shortfall(result, training_.solver));
}

ps::Hooks PsSupervisor::begin_folds(const ps::Result& result, ps::FoldsDone& done) {
  context_.begin(Phase::work);
  done = resumed_folds_;
  return {.on_round =
              [this, &done, count = *training_.folds](const ps::RoundEvent& round) {
                context_.progress(fmt::format("fold {} of {}, epoch {}, gap {:.2g}", done.count + 1,
                                              count, epochs_begun(round.progress), round.gap),
                                  static_cast<double>(done.count) / count);
              },
          .poll = [this] { return context_.poll(); },
          // A fold that is under way starts again.
          .save =
              [this, &result, &done](const ps::Snapshot&) {
                save_checkpoint(comm_, context_, result.progress, result.model, done);
              }};
}

bool PsSupervisor::on_fold(int fold, const ps::Folds::Held& held) {
  if (held.stop == ps::Stop::interrupted) return end(ExitStatus::interrupted);
  context_.event("fold", {{"fold", fold}, {"loss", held.loss / held.weight}});
  return true;
}

void PsSupervisor::end_folds(const ps::Result& result, const ps::FoldsDone& done) {
  // A run that is resumed with other settings must cross-validate anew.
  save_checkpoint(comm_, context_, result.progress, result.model);
  if (done.short_of_tolerance == 0) return;
  end(ExitStatus::not_converged,
      fmt::format("{} of {} folds stopped short of the tolerance, so there is no "
                  "cv_loss; the model of all rows is saved\n  fix: raise --epochs and "
                  "add --resume, or raise --tolerance or --l2",
                  done.short_of_tolerance, done.count));
}

Outcome PsSupervisor::outcome(const Trained& trained) {
  if (trained.cv_loss) {
    outcome_.result.set("cv_loss", *trained.cv_loss);
    outcome_.text += fmt::format("cross-validated loss {:.6g} in {} folds\n", *trained.cv_loss,
                                 *training_.folds);
  }
  return outcome_;
}

Outcome PsSupervisor::failure(const Error& error) {
  const bool is_refusal = error.status() == ExitStatus::bad_input;
  end(is_refusal && has_worked_ ? ExitStatus::failed : error.status(), error.what());
  return outcome_;
}

bool PsSupervisor::end(ExitStatus status, std::string reason) {
  outcome_.status = status;
  outcome_.reason = std::move(reason);
  return false;
}

}  // namespace dist::jobs
