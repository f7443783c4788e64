#include "runner/batch/queue.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"
#include "runner/launch/process.hpp"
#include "runner/record/recorder.hpp"

namespace dist::batch {
namespace {

using namespace launch;

Environment outside_any_job() {
  Environment environment = current_environment();
  if (!environment.contains("SLURM_JOB_ID")) return environment;
  std::erase_if(environment, [](const auto& entry) {
    const std::string& name = entry.first;
    const auto matches = [&](auto& pattern) {
      return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    };
    return std::ranges::none_of(split(site_variables, '|'), matches) &&
           (name.starts_with("SLURM_") || name.starts_with("SRUN_") || name.starts_with("PMI"));
  });
  return environment;
}

Ended ask_slurm(Process process) {
  const std::string& program = process.words.front();
  if (!find_program(program)) {
    throw RunError(program, "no such program", "run this on the cluster's login node");
  }
  Ended ended = launch::run(process);
  if (ended.exit_code == 0) return ended;
  if (ended.signal == SIGKILL) throw RunError("", program + " did not answer in time");
  const std::string_view words = trimmed(ended.errors);
  throw RunError(
      "", words.empty() ? fmt::format("{} ended with status {}", program, ended.exit_code) : words);
}

// The variables that are left out would narrow a question, or send it to another cluster.
std::string query(std::vector<std::string> words) {
  Environment environment = current_environment();
  std::erase_if(environment, [](const auto& entry) {
    return entry.first.starts_with("SQUEUE_") || entry.first == "SLURM_CLUSTERS";
  });
  environment["SQUEUE_FEDERATION"] = "1";  // a job may have moved to a sibling cluster
  return ask_slurm({.words = std::move(words), .environment = environment, .time_limit = 20})
      .output;
}

std::vector<QueuedJob> parse_queue(const std::string& listing) {
  std::vector<QueuedJob> jobs;
  for (const std::string& line : split(listing, '\n')) {
    const std::vector<std::string> fields = split(line, '|');
    if (fields.size() < 5) continue;
    QueuedJob job{.id = fields[0],
                  .waiting = fields[2] != "RUNNING",
                  .reason = fields[3] == "None" ? lowercase(fields[2]) : fields[3],
                  .folder = joined({fields.begin() + 4, fields.end()}, "|")};
    if (const auto index = parse_count(fields[1])) job.index = static_cast<int>(*index);
    jobs.push_back(std::move(job));
  }
  return jobs;
}

// An scontrol that stands beside sbatch finds its controller as that does.
std::string ask_cluster_name() {
  const auto home = [](const std::string& path) {
    return std::filesystem::path(path).parent_path();
  };
  const std::optional<std::string> scontrol = find_program("scontrol");
  if (!scontrol || (home(*scontrol) != home(find_program("sbatch").value_or("")) &&
                    !has_slurm_configuration(*scontrol)))
    return "";
  try {
    for (const std::string& line : split(query({"scontrol", "show", "config"}), '\n')) {
      if (line.starts_with("ClusterName")) return std::string(trimmed(split(line, '=').back()));
    }
  } catch (const RunError&) {
    return "";  // squeue is then asked by name, and tells what is wrong
  }
  return "";
}

}  // namespace

void submit(const Batch& batch, const std::string& script,
            const std::function<void(const BatchJob&, const run::SlurmJob&)>& on_submitted) {
  const std::string local_cluster = ask_cluster_name();
  run::SlurmJob last;
  for (const BatchJob& job : batch.jobs) {
    std::vector<std::string> words{"sbatch", "--parsable"};
    const auto append = [&](const std::vector<std::string>& more) {
      words.insert(words.end(), more.begin(), more.end());
    };
    append(sbatch_options(batch, job));
    if (batch.options.max_parallel && !last.id.empty()) {
      // An id means something on one cluster only.
      if (!last.cluster.empty()) words.push_back("--clusters=" + last.cluster);
      words.push_back("--dependency=afterany:" + last.id);
    }
    words.push_back(script);
    append(script_arguments(batch, job));

    const Ended ended =
        ask_slurm({.words = words, .environment = outside_any_job(), .time_limit = 300});
    record::tell(ended.errors);
    // Sites' wrappers may print a greeting first.
    last = run::parse_slurm_job(split(trimmed(ended.output), '\n').back());
    // The folder may next be seen from the login node of another cluster.
    on_submitted(job, {last.id, last.cluster.empty() ? local_cluster : last.cluster});
  }
}

bool has_slurm_configuration(const std::string& program) {
  const std::string prefix = std::filesystem::path(program).parent_path().parent_path();
  const std::vector<std::string> places{environment_variable("SLURM_CONF").value_or(""),
                                        "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                                        "/run/slurm/conf/slurm.conf", prefix + "/etc/slurm.conf"};
  return environment_variable("SLURM_CONF_SERVER") || std::ranges::any_of(places, is_file);
}

const Queues::Answer& Queues::read(const std::string& cluster, const std::string& folder) {
  struct stat facts{};
  std::string users = fmt::format("--user={}", getuid());
  if (stat(folder.c_str(), &facts) == 0 && facts.st_uid != getuid())
    users += fmt::format(",{}", facts.st_uid);
  std::vector<std::string> words{"squeue",  "--noheader", "--all",
                                 "--array", users,        "--format=%i|%K|%T|%r|%Z"};
  if (!cluster.empty()) words.push_back("--clusters=" + cluster);
  const auto [entry, is_new] = answers_.try_emplace(words);
  Answer& answer = entry->second;
  try {
    if (is_new) answer.jobs = parse_queue(query(words));
  } catch (const RunError& error) {
    answer.obstacle =
        (cluster.empty() ? "" : "cluster " + cluster + ": ") + split(error.what(), '\n').front();
  }
  return answer;
}

const std::string& Queues::local_cluster() {
  if (!local_cluster_) local_cluster_ = ask_cluster_name();
  return *local_cluster_;
}

}  // namespace dist::batch
