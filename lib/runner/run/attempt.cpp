#include "runner/run/attempt.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <thread>

#include "base/config/render.hpp"
#include "base/machine.hpp"
#include "base/units.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/launch/signals.hpp"
#include "runner/record/claim.hpp"
#include "runner/run/manifest.hpp"
#include "runner/run/phases.hpp"
#include "runner/run/resume.hpp"
#include "runner/run/submission.hpp"
#include "runner/run/terminal.hpp"

namespace dist::run {
namespace {

using record::Level;
using record::path_in;
using record::Value;

// Made by the first rank that fails alone, so that only one of them reports.
constexpr std::string_view failure_marker = ".failing";

void remove_from(const std::string& folder, std::initializer_list<std::string_view> names) {
  std::error_code ignored;  // a folder that cannot be changed fails the next write, with the cause
  for (const std::string_view name : names)
    std::filesystem::remove_all(path_in(folder, name), ignored);
}

std::string footer(const Value& summary, const std::string& folder) {
  const auto time = [&](const char* phase) {
    return format_duration(summary["seconds"][phase].number());
  };
  const Value& peak = summary["peak_memory_bytes"];
  const std::int64_t ranks = summary["ranks"].integer();
  return fmt::format("{} on {} (load {}, work {}, write {}){}\nrun folder: {}\n", time("total"),
                     counted(ranks, "rank"), time("load"), time("work"), time("write"),
                     peak.is_null() ? "" : ", peak memory " + format_size(peak.integer()),
                     shown_path(folder));
}

class Attempt {
 public:
  Attempt(Comm& comm, const RunPlan& plan, Kept* kept)
      : comm_(comm), plan_(plan), folder_(plan.folder()), kept_(kept) {}

  Ending run() {
    on_first_rank(comm_, [&] {
      require_folder_for_run(folder_);
      lock_ = record::FolderLock::take(folder_);
      earlier_ = earlier_run(plan_);
      if (plan_.invocation.resume) record_surrounding_job(folder_);
    });
    const RunFiles files = fingerprint();
    bool finished = false;
    on_first_rank(comm_, [&] { finished = is_complete(plan_, files.inputs, earlier_); });
    if (broadcast(comm_, finished)) {
      const ExitStatus status = broadcast(comm_, record::exit_status_of(earlier_.summary));
      return ending(status, earlier_.summary, "already finished; nothing to resume\n");
    }

    std::optional<record::Checkpoint> checkpoint;
    const std::string checkpoint_path = path_in(folder_, record::checkpoint_file);
    // A user's program may keep a file of that name for itself.
    const bool has_checkpoint = !plan_.type.starts_own_ranks && is_file(checkpoint_path);
    if (broadcast(comm_, !earlier_.manifest.is_null() && has_checkpoint)) {
      checkpoint =
          record::Checkpoint::open(comm_, checkpoint_path, launch::throw_if_stop_requested);
    }
    const Value earlier_seconds = is_root() && checkpoint ? seconds_so_far(earlier_) : Value();
    manifest_ = make_manifest(comm_, plan_, files, earlier_.manifest);
    on_first_rank(comm_, [&] { start_folder(checkpoint.has_value()); });
    agree_naming_rank(comm_, [&] {
      if (!is_root()) record::wait_for_folder(path_in(folder_, "logs"));
      recorder_.emplace(folder_, comm_.rank(), console(), earlier_seconds);
    });
    return finish(run_job(std::move(checkpoint)));
  }

 private:
  bool is_root() const { return comm_.rank() == 0; }

  // A point that was begun before compares the files with its own record of them.
  RunFiles fingerprint() {
    if (kept_ == nullptr || broadcast(comm_, !earlier_.manifest.is_null()))
      return fingerprint_inputs(comm_, plan_, earlier_);
    if (!kept_->files) kept_->files = fingerprint_inputs(comm_, plan_, earlier_);
    return *kept_->files;
  }

  record::Console console() const {
    const Invocation& invocation = plan_.invocation;
    return {invocation.verbosity, launch::terminal_columns(),
            invocation.launcher && invocation.launcher->is_ours};
  }

  // The summary goes first, so that no crash leaves an old "ok" beside new settings.
  void start_folder(bool goes_on) const {
    remove_from(folder_, {record::summary_file, failure_marker});
    for (const std::string& name : names_in(folder_)) {
      if (is_draft(name)) remove_from(folder_, {name});  // left by an attempt that was killed
    }
    if (!goes_on && record::is_run_folder(folder_)) {
      // Work that is done again is timed once.
      remove_from(folder_, {record::metrics_file, record::progress_file});
      if (earlier_.manifest.is_null()) remove_from(folder_, {"logs"});
    }
    record::write_json(path_in(folder_, record::manifest_file), manifest_);
    write_atomically(path_in(folder_, record::config_file),
                     config::render_config(plan_.schema(), plan_.type.name));
    record::make_folder(path_in(folder_, "logs"));
  }

  Outcome run_job(std::optional<record::Checkpoint> checkpoint) {
    recorder_->log(Level::info, fmt::format("{} starts as rank {} of {} on {}", plan_.type.name,
                                            comm_.rank(), comm_.size(), comm_.host(comm_.rank())));
    if (!earlier_.manifest.is_null()) {
      recorder_->log(Level::notice, checkpoint ? "resuming from the checkpoint"
                                               : "resuming from the start: there is no checkpoint");
    }
    Context context(comm_, plan_.options(), *recorder_, manifest_, std::move(checkpoint),
                    kept_ != nullptr ? &kept_->of_job : nullptr);
    comm_.on_warning([this](std::string_view message) { recorder_->log(Level::warning, message); });
    try {
      Outcome outcome = run_until_stopped(context);
      record_phases(comm_, *recorder_);
      agree(comm_, [&] { recorder_->flush(); });
      return outcome;
    } catch (const AgreedError& error) {
      return {.status = error.status(), .reason = error.what()};
    } catch (const Aborted&) {
      throw;
    } catch (const std::exception&) {
      const Error error = current_error();
      Outcome outcome{.status = error.status(), .reason = error.what()};
      if (comm_.size() == 1) return outcome;
      fail_alone(outcome);
      throw;
    }
  }

  // A stop that all ranks share is an outcome like any other, however deep it was thrown.
  Outcome run_until_stopped(Context& context) {
    try {
      return plan_.job().run(comm_, context);
    } catch (const Error& error) {
      const bool is_shared =
          comm_.size() == 1 || dynamic_cast<const AgreedError*>(&error) != nullptr;
      const bool is_stop =
          error.status() == ExitStatus::interrupted || error.status() == ExitStatus::not_converged;
      if (!is_shared || !is_stop) throw;
      return {.status = error.status(), .reason = error.what()};
    }
  }

  void fail_alone(const Outcome& outcome) {
    recorder_->log(Level::error, outcome.reason);
    if (mkdir(path_in(folder_, failure_marker).c_str(), 0777) != 0 && errno == EEXIST) {
      // The first rank to fail is about to end the group.
      if (plan_.options().transport == TransportKind::mpi)
        std::this_thread::sleep_for(std::chrono::seconds(5));
      return;
    }
    write_summary(folder_, make_summary(manifest_, outcome, recorder_->seconds(), peak_memory()));
  }

  Ending finish(Outcome outcome) {
    recorder_->clear_progress_line();
    if (outcome.status == ExitStatus::interrupted)
      outcome.reason = how_to_resume(plan_.type.name, folder_) + outcome.reason;
    const std::string_view status = record::status_name(outcome.status);
    recorder_->log(Level::info, fmt::format("ended: {}", status));
    if (status == "failed") recorder_->log(Level::error, outcome.reason);
    const Value peak =
        plan_.type.starts_own_ranks ? outcome.peak_memory : allreduce(comm_, peak_memory(), Max{});
    const Value summary = make_summary(manifest_, outcome, recorder_->seconds(), peak);
    on_first_rank(comm_, [&] { write_summary(folder_, summary); });
    return ending(outcome.status, summary, outcome.text);
  }

  Ending ending(ExitStatus status, const Value& summary, const std::string& text) const {
    if (!is_root()) return {status};
    Ending end{.status = status, .message = summary["reason"].text()};
    if (plan_.invocation.json) {
      end.output = record::to_indented_json(summary) + "\n";
    } else if (!text.empty()) {
      end.output = text + footer(summary, folder_);
    }
    return end;
  }

  Comm& comm_;
  const RunPlan& plan_;
  const std::string& folder_;
  Kept* kept_;
  std::optional<record::FolderLock> lock_;  // on rank 0
  record::RunFolder earlier_;               // on rank 0, if it resumes
  Value manifest_;
  std::optional<record::Recorder> recorder_;
};

}  // namespace

Ending attempt(Comm& comm, const RunPlan& plan, Kept* kept) {
  try {
    return Attempt(comm, plan, kept).run();
  } catch (const AgreedError& error) {
    if (error.status() != ExitStatus::interrupted) throw;
    // The folder is as it was. A parent that finds no new summary says how to go on.
    return {error.status(), "",
            plan.invocation.has_parent ? "" : how_to_resume(plan.type.name, plan.folder())};
  }
}

}  // namespace dist::run
