#include "runner/run/submission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.hpp"
#include "runner/launch/process.hpp"
#include "runner/record/claim.hpp"
#include "runner/record/folder.hpp"
#include "runner/run/configuration.hpp"
#include "runner/run/terminal.hpp"

namespace dist::run {
namespace {

using record::Value;

std::string submission_path(const std::string& folder) {
  return record::path_in(folder, record::submission_file);
}

void add_job(Value& submission, const SlurmJob& job) {
  const auto add = [&](const char* key, const std::string& text) {
    std::vector<Value> list = submission[key].items();
    if (text.empty() || std::ranges::count(list, Value(text)) > 0) return;
    list.emplace_back(text);
    submission.set(key, list);
  };
  add("job_ids", job.id);
  add("clusters", job.cluster);
}

}  // namespace

SlurmJob parse_slurm_job(std::string_view text) {
  const std::vector<std::string> fields = split(trimmed(text), ';');
  return {fields.front(), fields.size() > 1 ? fields[1] : ""};
}

Value read_submission(const std::string& folder) {
  Value submission = record::read_stored_json(submission_path(folder));
  if (submission.is_null()) return {};
  for (const std::string& name : names_in(folder)) {
    if (name.starts_with(job_marker))
      add_job(submission, parse_slurm_job(name.substr(job_marker.size())));
  }
  return submission;
}

config::Experiment submitted_experiment(const std::string& folder, const JobType& type) {
  const Value submission = read_submission(folder);
  std::vector<config::FlagValue> flags;
  for (const Value& assignment : submission["assignments"].items())
    flags.push_back({"set", assignment.text()});
  config::Experiment experiment{.job = config::Setting{{type.name}}};
  config::apply_flags(experiment, Configuration(type).schema, flags);
  for (auto& [key, setting] : experiment.settings) setting.where = submission_path(folder);
  return experiment;
}

void record_job(const std::string& folder, const SlurmJob& job) {
  if (!is_file(submission_path(folder))) return;
  const auto turn = record::FolderLock::take_turn(folder);
  Value submission = read_submission(folder);
  add_job(submission, job);
  if (submission != record::read_stored_json(submission_path(folder)))
    record::write_json(submission_path(folder), submission);
}

void record_surrounding_job(const std::string& folder) {
  const char* variable = record::is_sweep_folder(folder) ? "SLURM_ARRAY_JOB_ID" : "SLURM_JOB_ID";
  if (const auto id = launch::environment_variable(variable))
    record_job(folder, {*id, launch::environment_variable("SLURM_CLUSTER_NAME").value_or("")});
}

bool was_submitted(const std::string& folder) {
  return !read_submission(folder)["job_ids"].items().empty();
}

void require_not_submitted(const std::string& folder) {
  const Value ids = read_submission(folder)["job_ids"];
  if (ids.items().empty()) return;
  throw InputError(shown_path(folder),
                   fmt::format("was already submitted, as job {}", ids.items().back().text()),
                   "go on with it with --resume, or choose another --out");
}

}  // namespace dist::run
