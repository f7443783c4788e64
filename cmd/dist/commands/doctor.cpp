#include <fmt/core.h>
#include <hwy/targets.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/temporary_folder.hpp"
#include "base/units.hpp"
#include "commands/commands.hpp"
#include "runner/batch/queue.hpp"
#include "runner/launch/mpirun.hpp"
#include "runner/run/version.hpp"

namespace dist::cli {
namespace {

constexpr double patience_seconds = 30;
constexpr std::int64_t shared_memory_for_a_rank = 8 << 20;

struct Finding {
  std::string text;
  std::string remedy;  // only a fault has one
};

// The first lines with words in them, of what a program said.
std::string gist_of(const launch::Ended& ended) {
  std::vector<std::string> lines;
  for (const std::string& line : split(ended.errors + ended.output, '\n')) {
    const bool has_words = line.find_first_not_of("- \t\r") != std::string::npos;
    if (has_words && lines.size() < 4) lines.emplace_back(trimmed(line));
  }
  if (ended.signal == SIGKILL)
    lines.push_back(fmt::format("no answer within {} s", patience_seconds));
  return lines.empty() ? fmt::format("exit status {}", ended.exit_code) : joined(lines, " ");
}

Finding check_build() {
  const run::Build build = run::this_build();
  return {fmt::format("{}, built with {} and {}", build.version, build.compiler,
                      mpi_library_version())};
}

Finding check_machine() {
  return {fmt::format("{}: {} usable physical cores, {} of memory free", host_name(),
                      physical_cores(), format_size(available_memory()))};
}

Finding check_vectors() {
  return {fmt::format("{}, chosen at run time",
                      hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()))};
}

Finding check_shared_memory() {
  struct statvfs disk{};
  if (access("/dev/shm", W_OK) != 0 || statvfs("/dev/shm", &disk) != 0) {
    return {"cannot write to /dev/shm: " + last_system_error(),
            "mount a tmpfs there, or use --transport threads"};
  }
  const auto free_bytes = static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize);
  const std::int64_t wanted = shared_memory_for_a_rank * std::max(physical_cores(), 2);
  const std::string text = format_size(free_bytes) + " free in /dev/shm";
  if (free_bytes >= wanted) return {text};
  return {fmt::format("{}, and a rank on each core should have {}", text, format_size(wanted)),
          "clear out or enlarge /dev/shm; in a container, pass --shm-size"};
}

// Runs the main job as a user would, since only that shows that launcher and library match.
Finding check_launcher() {
  if (const auto launcher = launch::surrounding_launcher()) {
    return {fmt::format("not tried, because {} started this process", launcher->name)};
  }
  const TemporaryFolder folder;
  const Stopwatch watch;
  const launch::Ended ended =
      launch::run({.words = {launch::own_program(), "vi-solve", "--generator=queue", "--states=100",
                             "--discount=0.5", "--ranks=2", "--json", "--quiet", "--out",
                             folder.path() + "/run"},
                   .time_limit = patience_seconds});
  if (ended.exit_code == 0 && record::parse_json(ended.output, "summary")["ranks"].integer() == 2) {
    return {fmt::format("{} solved a model on 2 ranks in {}", launch::mpirun_program(),
                        format_duration(watch.seconds()))};
  }
  return {
      "a run on 2 ranks failed: " + gist_of(ended),
      fmt::format("put the mpirun of {} on PATH or in DIST_MPIRUN; --transport threads needs none",
                  mpi_library_version())};
}

Finding check_slurm() {
  const std::optional<std::string> srun = launch::find_program("srun");
  if (!srun) return {"not installed; only batch jobs need it"};
  if (!batch::has_slurm_configuration(*srun)) {
    return {"installed, with no slurm.conf in sight; on a cluster, set SLURM_CONF to check it"};
  }
  const launch::Ended version =
      launch::run({.words = {*srun, "--version"}, .time_limit = patience_seconds});
  const launch::Ended listing =
      launch::run({.words = {*srun, "--mpi=list"}, .time_limit = patience_seconds});
  if (listing.exit_code != 0) {
    return {"srun --mpi=list failed: " + gist_of(listing),
            "check SLURM_CONF, or load the SLURM module"};
  }

  // One plug-in a line, after "srun: " in older versions, among sentences.
  std::vector<std::string> plugins;
  for (const std::string& line : split(listing.errors + listing.output, '\n')) {
    const std::string_view word =
        trimmed(line.starts_with("srun:") ? std::string_view(line).substr(5) : line);
    if (!word.empty() && word.find(' ') == std::string_view::npos) plugins.emplace_back(word);
  }
  const std::string text =
      fmt::format("{}, with the MPI plug-ins {}", trimmed(version.output), joined(plugins, ", "));
  const std::string needed = launch::usual_mpi_plugin();
  if (std::ranges::count(plugins, needed) > 0) {
    return {fmt::format("{}; this build uses {}", text, needed)};
  }
  return {fmt::format("{}, but srun needs {} to start this build", text, needed),
          R"(set launcher = "mpirun" under [slurm])"};
}

ExitStatus examine(const Arguments& /*arguments*/) {
  const std::vector<std::pair<const char*, Finding (*)()>> checks{
      {"dist", check_build},        {"machine", check_machine},
      {"vectors", check_vectors},   {"shared memory", check_shared_memory},
      {"launcher", check_launcher}, {"SLURM", check_slurm}};
  ExitStatus status = ExitStatus::done;
  for (const auto& [topic, check] : checks) {
    const Finding finding = check();
    print(
        fmt::format("{:6}{:15}{}\n", finding.remedy.empty() ? "ok" : "FAULT", topic, finding.text));
    if (finding.remedy.empty()) continue;
    print(fmt::format("{:21}fix: {}\n", "", finding.remedy));
    status = ExitStatus::failed;
  }
  return status;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Say what this machine offers, and what is missing",
          .examples = {{"dist doctor", "Check MPI with a real run on 2 ranks, and look at SLURM"}},
          .run = examine};
}

}  // namespace dist::cli
