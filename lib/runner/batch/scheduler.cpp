#include "runner/batch/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"
#include "runner/launch/process.hpp"
#include "runner/record/folder.hpp"
#include "runner/run/submission.hpp"
#include "runner/run/terminal.hpp"

namespace dist::batch {
namespace {

using record::path_in;
using record::Value;

constexpr std::string_view log_start = "slurm-";
constexpr std::string_view log_end = ".out";

std::string id_of_log(const std::string& name) {
  return name.substr(log_start.size(), name.size() - log_start.size() - log_end.size());
}

// The 7 of "41_7".
std::optional<std::int64_t> index_in(const std::string& id) {
  const std::size_t mark = id.find('_');
  return mark == id.npos ? std::nullopt : parse_count(id.substr(mark + 1));
}

// The first line of dist's last error message; empty if there is none.
std::string last_complaint(std::string_view log) {
  std::string last;
  for (const std::string& line : split(log, '\n')) {
    if (line.starts_with("dist: ") && !line.starts_with("dist: warning: "))
      last = line.substr(line.find(' ') + 1);
  }
  return last;
}

}  // namespace

Scheduler::Scheduler(std::string folder, Queues& queues, bool will_submit,
                     const std::vector<std::string>& extra)
    : folder_(std::move(folder)),
      queues_(queues),
      will_submit_(will_submit),
      submission_(run::read_submission(folder_)),
      script_clusters_(clusters_of_scripts(folder_, submission_)) {
  script_clusters_.merge(clusters_asked_for(extra));
  for (std::string& name : names_in(folder_)) {
    if (name.starts_with(log_start) && name.ends_with(log_end)) logs_.push_back(std::move(name));
  }
  std::ranges::sort(
      logs_, {}, [](const std::string& name) { return std::pair(name.find_first_of("_."), name); });
}

const QueuedJob* Scheduler::job_for(const std::optional<ArrayPlace>& place,
                                    const std::string& known_id) {
  if (!has_script() && known_id.empty()) return nullptr;
  for (const QueuedJob& job : queue(was_submitted() || !known_id.empty())) {
    // Each cluster counts its own ids.
    if (job.id == known_id && (!spans_clusters_ || job.folder == folder_)) return &job;
    if (job.folder == folder_ && (!job.index || (place && is_task_of(job.id, *place)))) return &job;
  }
  return nullptr;
}

std::string Scheduler::cause_in_log(const std::optional<ArrayPlace>& place) const {
  std::string log;
  for (const std::string& name : logs_) {
    const std::string id = id_of_log(name);
    if (!index_in(id) || (place && is_task_of(id, *place))) log = name;
  }
  if (log.empty()) return "";
  const InputFile file(path_in(folder_, log));
  const std::int64_t length = std::min<std::int64_t>(file.size(), 1 << 16);
  const std::string tail = file.read_at(file.size() - length, length);
  const std::string complaint = last_complaint(tail);
  return fmt::format("{} (see {})",
                     complaint.empty() ? split(trimmed(tail), '\n').back() : complaint, log);
}

std::set<std::string> Scheduler::points_in_queue() {
  std::set<std::string> names;
  if (!record::is_sweep_folder(folder_)) {
    if (job_for({}) != nullptr) names.emplace();
    return names;
  }
  int index = 0;
  for (const record::SweepPoint& point : record::read_sweep(folder_).points) {
    if (job_for(ArrayPlace{index++, point.folder}) != nullptr) names.insert(point.folder);
  }
  return names;
}

Value Scheduler::points_of_tasks() {
  Value tasks = submission_["tasks"].is_null() ? Value::object() : submission_["tasks"];
  if (!has_script() || !record::is_sweep_folder(folder_)) return tasks;
  const std::vector<record::SweepPoint> points = record::read_sweep(folder_).points;
  if (points.size() > array_span) return tasks;  // an index then stands for several

  const auto note = [&](const std::string& id) {
    const std::int64_t index = index_in(id).value_or(-1);
    if (0 <= index && index < std::ssize(points) && tasks[id].is_null()) {
      tasks.set(id, points[index].folder);
    }
  };
  for (const std::string& name : logs_) note(id_of_log(name));
  for (const QueuedJob& job : queue(was_submitted())) {
    if (job.folder == folder_) note(job.id);
  }
  return tasks;
}

bool Scheduler::is_task_of(const std::string& id, const ArrayPlace& place) const {
  const Value& point = submission_["tasks"][id];
  return point.is_null() ? index_in(id) == place.index % array_span : point.text() == place.point;
}

// Each with whether a recorded job may be there. One that was only named, perhaps with a slip of
// the keys, must not bar the folder for good.
std::map<std::string, bool> Scheduler::clusters_to_ask() {
  std::map<std::string, bool> clusters;
  const bool is_unplaced = was_submitted() && submission_["clusters"].is_null();
  for (const std::string& name : script_clusters_) clusters[name] = is_unplaced;
  for (const Value& name : submission_["clusters"].items()) clusters[name.text()] = true;
  // To ask by name takes an accounting database, which a site with one cluster may lack.
  if (!clusters.empty()) clusters.erase(queues_.local_cluster());
  clusters[""] = true;
  return clusters;
}

const std::vector<QueuedJob>& Scheduler::queue(bool expects_job) {
  if (queue_) return *queue_;
  const std::optional<std::string> squeue = launch::find_program("squeue");
  const bool is_cluster = expects_job || (squeue && has_slurm_configuration(*squeue));
  // A script that was only written, as on a laptop, is no reason to search for a controller.
  if (!is_cluster && !will_submit_) return queue_.emplace();

  std::vector<QueuedJob> jobs;
  std::string obstacle;
  for (const auto& [cluster, may_have_job] : clusters_to_ask()) {
    const Queues::Answer& answer = queues_.read(cluster, folder_);
    jobs.insert(jobs.end(), answer.jobs.begin(), answer.jobs.end());
    spans_clusters_ |= has_script() && !cluster.empty();
    if (may_have_job && obstacle.empty()) obstacle = answer.obstacle;
  }
  if (!obstacle.empty() && is_cluster && will_submit_) {
    throw RunError("", "cannot ask SLURM which jobs are in its queue already: " + obstacle,
                   "try again where and when squeue answers; nothing was submitted");
  }
  is_in_doubt_ = !obstacle.empty() && expects_job;
  if (is_in_doubt_)
    run::complain("warning: cannot ask SLURM which jobs are in its queue: " + obstacle);
  std::error_code ignored;
  for (QueuedJob& job : jobs) {
    if (job.folder != folder_ && std::filesystem::equivalent(job.folder, folder_, ignored)) {
      job.folder = folder_;
    }
  }
  return queue_.emplace(std::move(jobs));
}

}  // namespace dist::batch
