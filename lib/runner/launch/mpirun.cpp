#include "runner/launch/mpirun.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"
#include "parallel/comm/mpi.hpp"
#include "runner/launch/orphans.hpp"
#include "runner/launch/signals.hpp"
#include "runner/record/recorder.hpp"

namespace dist::launch {
namespace {

constexpr double idle_rank_bytes = 8 << 20;

std::optional<int> number_from(const char* variable) {
  const std::optional<std::int64_t> number =
      parse_count(environment_variable(variable).value_or(""));
  return number ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

// The tasks of an srun that is typed in such a shell inherit its variables, but not its terminal.
bool in_interactive_step(int tasks) {
  const bool has_terminal = Descriptor(open("/dev/tty", O_RDONLY | O_CLOEXEC)).number() >= 0;
  return environment_variable("SLURM_PTY_PORT") && number_from("SLURM_TASK_PID") != getpid() &&
         (tasks == 1 || has_terminal);
}

bool runs_on_this_host() {
  if (environment_variable("PBS_JOBID") || environment_variable("LSB_JOBID")) return false;
  return !environment_variable("SLURM_JOB_ID") ||
         (number_from("SLURM_JOB_NUM_NODES") <= 1 && environment_variable("SLURMD_NODENAME"));
}

Environment relayed_environment() {
  Environment environment = current_environment();
  environment["DIST_COLUMNS"] = std::to_string(terminal_columns());
  return environment;
}

// Settings go in as variables, which other MPIs ignore and which the user's own beat. OMPI_MCA_ is
// for Open MPI 4 and its library, PRTE_MCA_ for the launcher of Open MPI 5.
Environment mpirun_environment(int ranks, const TemporaryFolder& session) {
  Environment environment = relayed_environment();
  std::erase_if(environment, [](const auto& entry) {
    const bool of_step = entry.first.starts_with("PMI_") || entry.first.starts_with("PMIX_");
    return of_step && !entry.first.starts_with("PMIX_MCA_") &&
           environment_variable("SLURM_STEP_ID");
  });
  environment.insert({{"DIST_SELF_LAUNCHED", "1"},
                      {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                      {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                      {"OMPI_MCA_orte_execute_quiet", "1"},
                      {"OMPI_MCA_odls_base_sigkill_timeout", "0"},
                      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
                      {"PRTE_MCA_prte_execute_quiet", "1"},
                      {"PRTE_MCA_rmaps_default_mapping_policy", "slot:oversubscribe"},
                      {"PRTE_MCA_hwloc_default_binding_policy", "none"},
                      {"SLURM_OVERLAP", "1"}});
  if (!runs_on_this_host()) return environment;

  // Looking for networks, remote shells and devices takes longer than a small job.
  environment.insert(
      {{"OMPI_MCA_pml", "ob1"},
       {"OMPI_MCA_btl", "self,vader"},
       {"OMPI_MCA_osc", "^ucx"},
       {"HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_opencl,hwloc_pci,hwloc_xml_libxml"},
       {"HWLOC_COMPONENTS", "-linuxio"},
       {"OMPI_MCA_ras", "^slurm"},
       {"PRTE_MCA_ras", "^slurm"},
       {"PRTE_MCA_plm_ssh_agent", ""},
       {"OMPI_MCA_orte_tmpdir_base", session.path()},
       {"PRTE_MCA_prte_tmpdir_base", session.path()}});
  if (!find_program("ssh")) environment.emplace("OMPI_MCA_plm_rsh_agent", "false");
  if (ranks > physical_cores()) environment.emplace("OMPI_MCA_mpi_yield_when_idle", "1");
  return environment;
}

// Open MPI 5 prints some banners though told to be quiet, after a rank has told the cause. Takes
// the rest out of `unread`, and leaves a banner whose closing rule has not come yet.
std::string take_without_banners(std::string& unread) {
  constexpr std::string_view rule_end = "--------------------\n";
  std::erase(unread, '\0');
  std::string kept;
  for (std::size_t first = 0; (first = unread.find(rule_end)) != unread.npos;) {
    const std::size_t start = unread.find_last_not_of('-', first) + 1;
    const std::size_t last = unread.find(rule_end, first + rule_end.size());
    kept += unread.substr(0, start);
    if (last == unread.npos) {
      unread.erase(0, start);
      return kept;
    }
    const std::string_view body = std::string_view(unread).substr(first + rule_end.size());
    if (!body.starts_with("prterun detected that one or more") &&
        !body.starts_with("prterun has exited due to") && !body.starts_with("MPI_ABORT was")) {
      kept += unread.substr(start, last + rule_end.size() - start);
    }
    unread.erase(0, last + rule_end.size());
  }
  return kept + std::exchange(unread, {});
}

void relay(std::string text) {
  for (const std::string_view name : {"mpirun: Forwarding signal", "mpiexec: Forwarding signal"}) {
    const std::size_t start = text.find(name);
    if (start == text.npos) continue;
    text.erase(start, std::min(text.find('\n', start), text.size()) - start + 1);
  }
  constexpr std::string_view drawing_end = "\x1b[K\n";  // see Console::relayed
  for (std::size_t at = 0; (at = text.find(drawing_end, at)) != text.npos; ++at) {
    text.erase(at + drawing_end.size() - 1, 1);
  }
  record::tell(text);
}

}  // namespace

// Under mpirun, ranks on other nodes inherit a SLURM_STEP_NUM_TASKS that counts its daemons.
std::optional<Launcher> surrounding_launcher() {
  const bool is_ours = environment_variable("DIST_SELF_LAUNCHED").has_value();
  if (const auto size = number_from("OMPI_COMM_WORLD_SIZE")) {
    return Launcher{"mpirun", number_from("OMPI_COMM_WORLD_RANK").value_or(0), *size, is_ours};
  }
  const std::optional<int> tasks = number_from("SLURM_STEP_NUM_TASKS");
  if (tasks && in_interactive_step(*tasks) && !is_ours) return {};
  if (const auto size = number_from("PMI_SIZE")) {
    return Launcher{"the launcher", number_from("PMI_RANK").value_or(0), *size, is_ours};
  }
  if (!tasks || in_interactive_step(*tasks)) return {};
  return Launcher{"srun", number_from("SLURM_PROCID").value_or(0), *tasks};
}

int terminal_columns() {
  if (const auto relayed = number_from("DIST_COLUMNS")) return *relayed;
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || environment_variable("TERM") == "dumb")
    return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

std::string mpirun_program() {
  const std::string name = environment_variable("DIST_MPIRUN")
                               .value_or(find_program(DIST_BUILT_MPIEXEC).value_or("mpirun"));
  if (const auto path = find_program(name)) return *path;
  throw RunError(name, "no such program, and more than one rank needs an MPI launcher",
                 "load your MPI module, set DIST_MPIRUN, or use --transport threads");
}

Process mpirun_process(int ranks, const TemporaryFolder& session) {
  if (runs_on_this_host()) {
    require_memory(idle_rank_bytes, "starting MPI", ranks, "use fewer ranks, or `dist slurm`");
  }
  return {.words = {mpirun_program(), "-n", std::to_string(ranks)},
          .environment = mpirun_environment(ranks, session)};
}

// Open MPI's shared memory joins only processes that were started together. TCP connects on first
// use.
void allow_spawning(Process& mpirun) {
  if (!runs_on_this_host() || environment_variable("OMPI_MCA_btl")) return;
  mpirun.environment["OMPI_MCA_btl"] += ",tcp";
  if (!environment_variable("OMPI_MCA_btl_tcp_if_exclude"))
    mpirun.environment.emplace("OMPI_MCA_btl_tcp_if_include", "lo");
}

Ended run_mpirun(int ranks, const std::vector<std::string>& words,
                 const std::function<bool()>& listening) {
  const TemporaryFolder session;
  std::string unread;
  Process process = mpirun_process(ranks, session);
  process.on_errors = [&](std::string_view text) { relay(take_without_banners(unread += text)); };
  // SLURM and systemd send SIGTERM to every process of a job. If mpirun heard it, it would kill the
  // ranks while they save their checkpoint.
  process.blocks_sigterm = true;
  process.words.insert(process.words.end(), words.begin(), words.end());
  bool passed_on = false;
  process.on_tick = [&](pid_t mpirun) {
    if (stop_demanded_twice()) kill(mpirun, SIGKILL);
    if (!stop_requested() || passed_on) return;
    passed_on = true;
    kill(mpirun, listening() ? SIGUSR1 : SIGINT);
  };

  catch_stop_signals(true);
  const OrphanReaper reaper;
  Ended ended = run(process);
  relay(unread);
  return ended;
}

int signal_of_rank(int exit_code) {
  // MPICH's launcher exits with the signal's bare number. The lowest are statuses of our own.
  if (!library_is_open_mpi() && exit_code >= SIGILL && exit_code <= SIGTERM) return exit_code;
  return exit_code > 128 && exit_code < 128 + NSIG ? exit_code - 128 : 0;
}

Ended run_supervised(const std::vector<std::string>& words) {
  catch_stop_signals(true);
  bool passed_on = false;
  return run({.words = words,
              .environment = relayed_environment(),
              .on_errors = record::tell,
              .on_tick = [&](pid_t child) {
                if (stop_demanded_twice()) kill(child, SIGKILL);
                if (stop_requested() && !std::exchange(passed_on, true)) kill(child, SIGUSR1);
              }});
}

}  // namespace dist::launch
