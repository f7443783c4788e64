#include "runner/batch/script.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/strings.hpp"
#include "parallel/comm/mpi.hpp"
#include "runner/batch/directives.hpp"
#include "runner/launch/process.hpp"
#include "runner/launch/program.hpp"
#include "runner/record/folder.hpp"
#include "runner/run/submission.hpp"

namespace dist::batch {
namespace {

using launch::shell_quoted;
using launch::SlurmLauncher;
using Words = std::vector<std::string>;

constexpr std::string_view signature = "# Written by `dist slurm`.";
constexpr double longest_default_warning = 300;

std::string first_point(const BatchJob& job) {
  return std::to_string(job.points.front() / array_span * array_span);
}

std::string index_list(const std::vector<int>& points) {
  Words ranges;
  for (std::size_t first = 0, last = 0; first < points.size(); first = ++last) {
    while (last + 1 < points.size() && points[last + 1] == points[last] + 1) ++last;
    ranges.push_back(std::to_string(points[first] % array_span));
    if (last > first) ranges.back() += fmt::format("-{}", points[last] % array_span);
  }
  return joined(ranges, ",");
}

// SLURM counts limits in whole minutes.
std::int64_t limit_in_minutes(double seconds) { return std::llround(std::ceil(seconds / 60)); }

std::int64_t warning_seconds(const SlurmOptions& options) {
  const double quarter =
      options.time ? 15.0 * limit_in_minutes(*options.time) : longest_default_warning;
  return std::llround(
      std::ceil(options.signal_before.value_or(std::min(quarter, longest_default_warning))));
}

// SLURM puts the working directory before a relative name, and then expands every % in the whole.
std::string log_option(const std::string& folder, const std::string& pattern) {
  const bool is_plain = folder.find('%') == folder.npos;
  return "--output=" + (is_plain ? "" : replaced(folder, '%', "%%") + "/") + pattern;
}

Words header_options(const Batch& batch) {
  const SlurmOptions& options = batch.options;
  Words words{"--job-name=" + batch.name, "--chdir=" + batch.folder};
  for (const auto& [flag, value] : {std::pair{"--partition=", &options.partition},
                                    {"--account=", &options.account},
                                    {"--qos=", &options.qos},
                                    {"--constraint=", &options.constraint}}) {
    if (!value->empty()) words.push_back(flag + *value);
  }
  if (options.time) {
    const std::int64_t minutes = limit_in_minutes(*options.time);
    words.push_back(
        fmt::format("--time={}-{:02}:{:02}:00", minutes / 1440, minutes / 60 % 24, minutes % 60));
  }
  if (options.memory == 0) words.emplace_back("--mem=0");
  if (options.memory > 0)
    words.push_back(fmt::format("--mem={}M", (*options.memory + (1 << 20) - 1) >> 20));
  if (!options.mail.empty())
    words.insert(words.end(), {"--mail-user=" + options.mail, "--mail-type=END,FAIL"});
  const Words own = batch.jobs.size() == 1 ? sbatch_options(batch, batch.jobs.front())
                                           : Words{log_option(batch.folder, "slurm-%j.out")};
  words.insert(words.end(), own.begin(), own.end());
  words.emplace_back("--open-mode=append");
  // A user's program saves no checkpoint for us, so it gets all of its time unless told otherwise.
  if (!batch.starts_own_ranks || options.signal_before)
    words.push_back(fmt::format("--signal=B:USR1@{}", warning_seconds(options)));
  if (options.max_requeues > 0) words.emplace_back("--requeue");
  words.insert(words.end(), options.extra.begin(), options.extra.end());
  return words;
}

std::string dispatcher(const Batch& batch) {
  // An id means something on one cluster only.
  const char* next_waits = R"(
    after=(--dependency="afterany:$id")
    [[ $job == "$id" ]] || after+=(--clusters="${job#*;}"))";
  std::string calls;
  for (const BatchJob& job : batch.jobs) {
    Words words = sbatch_options(batch, job);
    for (std::string& word : words) word = shell_quoted(word);
    // Each array waits for the one before, so that the limit holds for the whole sweep.
    if (batch.options.max_parallel && !calls.empty()) words.emplace_back(R"("${after[@]}")");
    words.emplace_back("\"$0\"");
    words.push_back(script_arguments(batch, job).front());
    calls += fmt::format("  submit {}\n", joined(words, " "));
  }
  return fmt::format(R"(
# Without an argument, this script only submits itself: one array for each size of run.
if (($# == 0)); then
  for name in "${{!SLURM_@}}" "${{!SRUN_@}}" "${{!PMI@}}"; do
    case $name in {}) ;; *) unset "$name" ;; esac
  done
  submit() {{
    job=$(sbatch --parsable "$@")
    job=${{job##*$'\n'}} id=${{job%%;*}}
    touch {}"$job"
    echo "submitted array $id"{}
  }}
{}  exit
fi
)",
                     replaced(site_variables, '|', " | "),
                     shell_quoted(record::path_in(batch.folder, run::job_marker)),
                     batch.options.max_parallel ? next_waits : "", calls);
}

std::string preparation(const SlurmOptions& options) {
  std::string text;
  for (const std::string& module : split(replaced(joined(options.modules, " "), ',', " "), ' ')) {
    if (!module.empty()) text += "module load " + shell_quoted(module) + "\n";
  }
  text +=
      "# The ranks get this environment, also under --export=NONE, and SLURM's commands mean this "
      "cluster.\nexport SLURM_EXPORT_ENV=ALL\nunset SRUN_EXPORT_ENV SLURM_CLUSTERS\n";
  for (const std::string& line : options.setup) text += line + "\n";
  if (options.launcher == SlurmLauncher::mpirun && geteuid() == 0) {
    text += "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1\n";
  }
  return "\n" + text;
}

// OpenMP would otherwise start a thread for each core of the node, in every rank.
std::string thread_count(const Batch& batch) {
  if (!batch.starts_own_ranks || !batch.options.cpus_per_task) return "";
  return fmt::format(
      "\nexport OMP_NUM_THREADS=\"${{OMP_NUM_THREADS:-${{SLURM_CPUS_PER_TASK:-{}}}}}\"\n",
      *batch.options.cpus_per_task);
}

std::string point_expression(const Batch& batch) {
  const std::vector<BatchJob>& jobs = batch.jobs;
  if (jobs.back().points.back() < array_span) return "\"$SLURM_ARRAY_TASK_ID\"";
  return fmt::format("\"$(({} + SLURM_ARRAY_TASK_ID))\"",
                     jobs.size() > 1 ? "$1" : first_point(jobs.front()));
}

std::string command(const Batch& batch) {
  const std::string& executable = batch.options.executable;
  std::string text =
      fmt::format("  {} {} --resume\n  --out {}\n",
                  shell_quoted(executable.empty() ? launch::own_program() : executable), batch.job,
                  shell_quoted(batch.folder));
  if (!batch.jobs.front().points.empty()) text += "  --point " + point_expression(batch) + "\n";
  for (const std::string& assignment : batch.assignments)
    text += "  --set " + shell_quoted(assignment) + "\n";

  return fmt::format(
      "\n# The whole experiment is here, so later edits to its file do not reach this "
      "job.\nrun=(\n{})\n",
      text);
}

std::string ranks_on_a_whole_node(const Shape& shape) {
  if (shape.tasks) return "";
  if (shape.cpus_per_task) return "per_node=$((SLURM_CPUS_ON_NODE / SLURM_CPUS_PER_TASK))\n";
  return R"sh(# A site may count cores or hardware threads as CPUs. One rank goes on each core.
read -r cpus sockets cores _ < <(sinfo --all --Node --noheader --nodes="$SLURMD_NODENAME" --format='%c %X %Y')
cores=$((sockets * cores)) per_node=$SLURM_CPUS_ON_NODE
((cores == 0 || cpus <= cores)) || per_node=$(((per_node * cores + cpus - 1) / cpus))
)sh";
}

std::string launcher_call(const Batch& batch) {
  const SlurmOptions& options = batch.options;
  const bool fills_nodes = !batch.jobs.front().shape.tasks;
  if (options.launcher == SlurmLauncher::mpirun) {
    if (!fills_nodes) return R"(mpirun --bind-to none -n "$SLURM_NTASKS")";
    return library_is_open_mpi()
               ? R"(mpirun --bind-to none --oversubscribe -N "$per_node")"
               : R"sh(mpirun --bind-to none -ppn "$per_node" -n "$((per_node * SLURM_JOB_NUM_NODES))")sh";
  }
  std::string call = fmt::format("srun --mpi={} --kill-on-bad-exit=1", shell_quoted(options.mpi));
  if (fills_nodes) call += R"( --ntasks-per-node="$per_node")";
  // Since SLURM 22.05, srun does not inherit this.
  if (std::ranges::any_of(
          batch.jobs, [](const BatchJob& job) { return job.shape.cpus_per_task.has_value(); })) {
    call += R"( --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}")";
  }
  return call;
}

// The line that starts the run, with those that it needs before it.
std::string start_of_run(const Batch& batch) {
  const Shape& shape = batch.jobs.front().shape;
  const bool through_mpirun = batch.options.launcher == SlurmLauncher::mpirun;
  const std::string text = ranks_on_a_whole_node(shape);
  std::string call = launcher_call(batch);
  if (!batch.starts_own_ranks) {
    const char* own_mpirun = "mpirun() { exec \"${DIST_MPIRUN:-mpirun}\" \"$@\"; }\n";
    return fmt::format("{}{}{} \"${{run[@]}}\" &", text, through_mpirun ? own_mpirun : "", call);
  }
  if (through_mpirun) call.replace(0, call.find(' '), "\"${DIST_MPIRUN:-mpirun}\"");
  return fmt::format("{0}printf -v {1} '%s\\n' {2}\nexport {1} {3}={4}\n\"${{run[@]}}\" &", text,
                     launch::batch_launcher_variable, call, launch::batch_ranks_variable,
                     shape.tasks ? "$SLURM_NTASKS" : "$((per_node * SLURM_JOB_NUM_NODES))");
}

std::string supervision(const Batch& batch) {
  std::string text = fmt::format(R"(
# SIGUSR1 warns of the time limit. On it, dist saves a checkpoint and exits with 75.
set +e
{}
launcher=$!
trap 'warned=1; kill -USR1 "$launcher"' USR1
trap 'ended=1; kill -USR1 "$launcher"' TERM
while kill -0 "$launcher" 2>/dev/null; do wait "$launcher"; done
wait "$launcher"
status=$?
)",
                                 start_of_run(batch));
  if (batch.options.max_requeues > 0) {
    // The last task of an array has the id of the whole array.
    const char* id = batch.jobs.front().points.empty()
                         ? "$SLURM_JOB_ID"
                         : "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID";
    text += fmt::format(
        R"sh(# Preemption signals only the tasks, while scancel signals this script too.
again=$((status > 3 && ${{warned:-0}}))
if (((status == 1 || status > 3) && !again && !${{ended:-0}})); then
  job=$(scontrol show job "{1}")
  [[ $status == 75 || $job == *PreemptTime=[0-9]* ]] && [[ $job != *JobState=C[AO]* ]] && again=1
fi
if ((again && ${{SLURM_RESTART_COUNT:-0}} < {0})); then
  scontrol requeue "{1}"
fi
)sh",
        batch.options.max_requeues, id);
  }
  return text + "exit \"$status\"\n";
}

}  // namespace

std::string batch_script(const Batch& batch) {
  // `module` is a shell function, which a login shell defines.
  std::string text =
      fmt::format("#!/bin/bash{}\n{}\n", batch.options.modules.empty() ? "" : " -l", signature);
  for (const std::string& option : header_options(batch)) text += directive(option);
  const std::string typed = batch.folder + batch.options.executable + joined(batch.assignments, "");
  if (typed.find_first_of("$`\\") != typed.npos) {
    text += "# shellcheck disable=SC1003,SC2016 # what is in single quotes is meant as text\n";
  }
  text += "set -e\n";
  if (batch.jobs.size() > 1) text += dispatcher(batch);
  return text + preparation(batch.options) + thread_count(batch) + command(batch) +
         supervision(batch);
}

bool is_batch_script(std::string_view text) { return text.find(signature) != text.npos; }

Words sbatch_options(const Batch& batch, const BatchJob& job) {
  Words words;
  if (!job.points.empty()) {
    const std::optional<int>& limit = batch.options.max_parallel;
    words.push_back("--array=" + index_list(job.points) +
                    (limit ? fmt::format("%{}", *limit) : ""));
  }
  const Shape& shape = job.shape;
  for (const auto& [flag, value] : {std::pair{"--nodes=", shape.nodes},
                                    {"--ntasks=", shape.tasks},
                                    {"--ntasks-per-node=", shape.tasks_per_node},
                                    {"--cpus-per-task=", shape.cpus_per_task},
                                    {"--mincpus=", shape.least_cpus_per_node}}) {
    if (value) words.push_back(flag + std::to_string(*value));
  }
  if (batch.options.exclusive || shape.whole_nodes) words.emplace_back("--exclusive");
  words.push_back(
      log_option(batch.folder, job.points.empty() ? "slurm-%j.out" : "slurm-%A_%a.out"));
  return words;
}

Words script_arguments(const Batch& batch, const BatchJob& job) {
  return batch.jobs.size() > 1 ? Words{first_point(job)} : Words();
}

}  // namespace dist::batch
