#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "core/strings.hpp"
#include "core/text_table.hpp"
#include "core/units.hpp"
#include "jobs/manifest.hpp"
#include "jobs/registry.hpp"
#include "jobs/scheduler.hpp"
#include "record/claim.hpp"

namespace dist::jobs {
namespace {

namespace fs = std::filesystem;
using launch::QueuedJob;
using record::path_in;
using record::Value;

struct State {
  std::string name;
  std::string detail;
  Value seconds;
};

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
  if (has_finished(run)) return ended(run.summary);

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
  const Value summary = record::read_stored_json(path_in(folder, record::summary_file));
  if (!summary.is_null()) return ended(summary);
  const std::string words = scheduler.last_words(place);
  const bool can_resume = is_file(path_in(folder, record::checkpoint_file));
  const std::string fate =
      begun ? "it ended without a summary" : "its job left the queue without starting it";
  return {"lost",
          fate + (words.empty() ? "" : ": " + words) +
              (can_resume ? "; --resume goes on from its checkpoint" : ""),
          record::read_progress(folder)["seconds"]["total"]};
}

using States = std::vector<std::pair<std::string, State>>;

// A sweep's points, or only the one named.
States states_of_sweep(const std::string& folder, const std::string& only = "") {
  Scheduler scheduler(folder);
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

States states_in(const fs::path& folder) {
  if (record::is_sweep_folder(folder)) return states_of_sweep(folder);
  if (record::is_sweep_folder(folder.parent_path())) {
    States point = states_of_sweep(folder.parent_path(), folder.filename());
    if (!point.empty()) return point;
  }
  Scheduler scheduler(folder);
  if (!record::is_run_folder(folder) && !scheduler.has_script() &&
      !record::FolderLock::is_held(folder))
    return {};
  return {{folder.filename(), state_of(folder, scheduler, {}, false)}};
}

// A folder such as runs/ stands for everything in it.
States states_under(const std::string& path) {
  if (!is_folder(path))
    throw InputError(path, "is not a folder", "name the folder of a run or a sweep");
  const fs::path folder = fs::canonical(path);
  States states = states_in(folder);
  if (!states.empty()) return states;
  for (const std::string& name : names_in(folder)) {
    for (auto& [run, state] : states_in(folder / name)) {
      states.emplace_back(run == name ? name : path_in(name, run), std::move(state));
    }
  }
  if (states.empty()) throw InputError(path, "holds no run", "name the folder of a run or a sweep");
  return states;
}

std::string as_json(const States& states) {
  Value runs = Value::list();
  for (const auto& [name, state] : states) {
    runs.push(Value::object({{"run", name},
                             {"state", state.name},
                             {"seconds", state.seconds},
                             {"detail", state.detail}}));
  }
  return record::to_indented_json(
             Value::object({{"format", record::folder_format}, {"runs", runs}})) +
         "\n";
}

std::string as_table(const States& states) {
  TextTable table{.header = {"run", "state", "time", ""}};
  std::map<std::string, int> counts;
  for (const auto& [name, state] : states) {
    ++counts[state.name];
    const std::string time = state.seconds.is_null() ? "" : format_duration(state.seconds.number());
    table.rows.push_back({name, state.name, time, state.detail});
  }
  const std::string text = table.aligned();
  std::vector<std::string> tally;
  tally.reserve(counts.size());
  for (const auto& [name, count] : counts) tally.push_back(fmt::format("{} {}", count, name));
  return states.size() == 1
             ? text
             : fmt::format("{}{} runs: {}\n", text, states.size(), joined(tally, ", "));
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show whether runs are queued, running, done, failed or lost",
          .operands = {{"DIR", "A run, a sweep, or a folder of them such as runs"}},
          .flags = {{"json", "", "Print the states as JSON"}},
          .examples = {{"watch dist status runs/study", "Follow a sweep"}},
          .run = [](const Arguments& arguments) {
            const States states = states_under(arguments.operands.front());
            print(arguments.has("json") ? as_json(states) : as_table(states));
            return ExitStatus::done;
          }};
}

}  // namespace dist::jobs
