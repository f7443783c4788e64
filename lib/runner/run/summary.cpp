#include "runner/run/summary.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <filesystem>

#include "runner/launch/process.hpp"
#include "runner/record/claim.hpp"
#include "runner/run/terminal.hpp"

namespace dist::run {

using record::path_in;
using record::Value;

Value make_summary(const Value& manifest, const Outcome& outcome, const Value& seconds,
                   const Value& peak_memory) {
  Value summary = Value::object({{"format", record::folder_format},
                                 {"job", manifest["job"]},
                                 {"name", manifest["name"]},
                                 {"status", record::status_name(outcome.status)},
                                 {"exit_status", static_cast<int>(outcome.status)}});
  if (!outcome.reason.empty()) summary.set("reason", outcome.reason);
  return summary.set("ranks", manifest["ranks"])
      .set("transport", manifest["transport"])
      .set("attempts", manifest["earlier_attempts"].items().size() + 1)
      .set("seconds", seconds)
      .set("peak_memory_bytes", peak_memory)
      .set("result", outcome.result);
}

Value read_summary(const std::string& folder) {
  return record::read_stored_json(path_in(folder, record::summary_file));
}

void write_summary(const std::string& folder, const Value& summary) {
  try {
    record::write_json(path_in(folder, record::summary_file), summary);
    std::remove(path_in(folder, record::progress_file).c_str());
  } catch (const RunError&) {
    if (summary["status"] != "failed") throw;
  }
}

void record_failure(const std::string& folder, ExitStatus status, const std::string& reason) {
  if (!record::is_run_folder(folder) || record::FolderLock::is_held(folder)) return;
  const record::RunFolder run = record::read_run(folder);
  const Outcome outcome{.status = status,
                        .result = run.summary.is_null() ? Value::object() : run.summary["result"],
                        .reason = reason};
  std::remove(path_in(folder, record::summary_file).c_str());
  write_summary(folder, make_summary(run.manifest, outcome, seconds_so_far(run),
                                     run.summary["peak_memory_bytes"]));
}

Value seconds_so_far(const record::RunFolder& run) {
  if (!run.summary.is_null()) return run.summary["seconds"];
  const Value seconds = record::read_progress(run.path)["seconds"];
  return seconds.is_null() ? Value::object({{"total", 0}, {"load", 0}, {"work", 0}, {"write", 0}})
                           : seconds;
}

bool has_finished(const record::RunFolder& run) {
  const ExitStatus status = record::exit_status_of(run.summary);
  return status == ExitStatus::done || status == ExitStatus::not_converged;
}

bool never_started(const record::RunFolder& run) {
  return record::exit_status_of(run.summary) == ExitStatus::bad_input &&
         run.manifest["earlier_attempts"].items().empty() &&
         !is_file(path_in(run.path, record::checkpoint_file));
}

std::string how_to_resume(const std::string& job, const std::string& folder) {
  if (!record::is_run_folder(folder) && !record::is_sweep_folder(folder)) {
    return "stopped by a signal before the run began";
  }
  const std::string parent = std::filesystem::path(folder).parent_path();
  return fmt::format(
      "stopped by a signal\n  to go on: dist {} {} --resume", job,
      launch::shell_quoted(shown_path(record::is_sweep_folder(parent) ? parent : folder)));
}

}  // namespace dist::run
