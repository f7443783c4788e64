#include "runner/batch/status.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/strings.hpp"
#include "runner/batch/scheduler.hpp"
#include "runner/record/claim.hpp"
#include "runner/run/summary.hpp"

namespace dist::batch {
namespace {

namespace fs = std::filesystem;
using record::path_in;
using record::Value;

std::string first_line(const std::string& text) { return split(text, '\n').front(); }

State running(const std::string& folder) {
  const Value progress = record::read_progress(folder);
  const std::string& text = progress["text"].text();
  const bool writing = progress["phase"] == "write";
  return {"running",
          writing        ? "writing the result"
          : text.empty() ? "starting"
                         : text,
          progress["seconds"]["total"]};
}

State ended(const Value& summary) {
  const std::string& status = summary["status"].text();
  const std::string detail =
      status == "interrupted" ? "--resume goes on" : first_line(summary["reason"].text());
  return {status == "ok" ? "done" : status, detail, summary["seconds"]["total"]};
}

std::string slurm_id(const Value& manifest) {
  const Value& slurm = manifest["slurm"];
  if (slurm["array_job_id"].is_null()) return slurm["job_id"].text();
  return slurm["array_job_id"].text() + "_" + slurm["array_task_id"].text();
}

// `turn_will_come` says that a sweep is running.
State state_of(const std::string& folder, Scheduler& scheduler,
               const std::optional<ArrayPlace>& place, bool turn_will_come) {
  if (record::FolderLock::is_held(folder)) return running(folder);
  const bool begun = record::is_run_folder(folder);
  const record::RunFolder run = begun ? record::read_run(folder) : record::RunFolder{folder};
  if (run::has_finished(run)) return ended(run.summary);

  const bool has_ended = !run.summary.is_null();
  if (const QueuedJob* job = scheduler.job_for(place, has_ended ? "" : slurm_id(run.manifest))) {
    // Where locks do not reach from node to node, the queue is all that there is to go by.
    if (!job->waiting && !has_ended && job->index.has_value() >= place.has_value())
      return running(folder);
    if (job->waiting || !begun) return {"queued", fmt::format("job {}: {}", job->id, job->reason)};
  }
  if (has_ended) return ended(run.summary);
  if (!begun && turn_will_come) return {"queued", ""};
  if (!begun && !scheduler.was_submitted()) return {"not-started", ""};

  // It may have ended while SLURM was being asked.
  const Value summary = run::read_summary(folder);
  if (!summary.is_null()) return ended(summary);
  const std::string words = scheduler.cause_in_log(place);
  const bool can_resume = is_file(path_in(folder, record::checkpoint_file));
  const Value seconds = record::read_progress(folder)["seconds"]["total"];
  if (scheduler.is_in_doubt()) {
    return {
        "unknown",
        "its job may still be in SLURM's queue" + (words.empty() ? "" : "; its log says: " + words),
        seconds};
  }
  const std::string fate =
      begun ? "it ended without a summary" : "its job left the queue without starting it";
  return {"lost",
          fate + (words.empty() ? "" : ": " + words) +
              (can_resume ? "; --resume goes on from its checkpoint" : ""),
          seconds};
}

// A sweep's points, or only the one named.
States states_of_sweep(const std::string& folder, Queues& queues, const std::string& only = "") {
  Scheduler scheduler(folder, queues);
  const bool is_running = record::FolderLock::is_held(folder);
  States states;
  int index = 0;
  for (const record::SweepPoint& point : record::read_sweep(folder).points) {
    if (only.empty() || only == point.folder) {
      states.emplace_back(point.folder, state_of(path_in(folder, point.folder), scheduler,
                                                 ArrayPlace{index, point.folder}, is_running));
    }
    ++index;
  }
  return states;
}

States states_in(const fs::path& folder, Queues& queues) {
  if (record::is_sweep_folder(folder)) return states_of_sweep(folder, queues);
  if (record::is_sweep_folder(folder.parent_path())) {
    States point = states_of_sweep(folder.parent_path(), queues, folder.filename());
    if (!point.empty()) return point;
  }
  Scheduler scheduler(folder, queues);
  if (!record::is_run_folder(folder) && !scheduler.has_script() &&
      !record::FolderLock::is_held(folder))
    return {};
  return {{folder.filename(), state_of(folder, scheduler, {}, false)}};
}

}  // namespace

States states_under(const std::string& path) {
  if (!is_folder(path))
    throw InputError(path, "is not a folder", "name the folder of a run or a sweep");
  const fs::path folder = fs::canonical(path);
  Queues queues;
  States states = states_in(folder, queues);
  if (!states.empty()) return states;
  for (const std::string& name : names_in(folder)) {
    for (auto& [run, state] : states_in(folder / name, queues)) {
      states.emplace_back(run == name ? name : path_in(name, run), std::move(state));
    }
  }
  if (states.empty()) throw InputError(path, "holds no run", "name the folder of a run or a sweep");
  return states;
}

}  // namespace dist::batch
