#include "runner/launch/program.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/stopwatch.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"
#include "runner/launch/launcher_habits.hpp"
#include "runner/launch/mpirun.hpp"
#include "runner/launch/orphans.hpp"
#include "runner/launch/signals.hpp"
#include "runner/record/claim.hpp"

namespace dist::launch {
namespace {

using Words = std::vector<std::string>;

// How long a launcher gets to end its ranks before it is killed.
constexpr double grace_seconds = 3;
constexpr std::string_view end_of_variables = "-";

// mpirun reads words such as ":" and "--mca" wherever they stand, so it only sees them in hex.
std::string to_hex(std::string_view word) {
  std::string hex = "x";
  for (const unsigned char byte : word) hex += fmt::format("{:02x}", byte);
  return hex;
}

std::string from_hex(const std::string& hex) {
  std::string word;
  for (std::size_t at = 1; at < hex.size(); at += 2)
    word += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return word;
}

Words rank_command(const Program& program) {
  Words words{own_program(), std::string(start_rank_command), to_hex(program.folder),
              to_hex(program.input)};
  Environment variables = program.variables;
  // A launcher need not take the batch script's variables to other nodes.
  if (const auto threads = environment_variable("OMP_NUM_THREADS"))
    variables.emplace("OMP_NUM_THREADS", *threads);
  for (const auto& [name, value] : variables)
    words.insert(words.end(), {to_hex(name), to_hex(value)});
  words.push_back(to_hex(end_of_variables));
  for (const std::string& word : program.words) words.push_back(to_hex(word));
  return words;
}

// Rank 0 opens the file itself: through a launcher, a large one is slow or may be cut short.
void read_input_from(const std::string& path) {
  const auto launcher = surrounding_launcher();
  const bool is_first =
      launcher ? launcher->rank == 0 : environment_variable("SLURM_PROCID").value_or("0") == "0";
  const Descriptor file(open(is_first ? path.c_str() : "/dev/null", O_RDONLY));
  if (file.number() < 0 || dup2(file.number(), STDIN_FILENO) < 0)
    throw RunError(path, fmt::format("cannot read on {}: {}", host_name(), last_system_error()));
}

}  // namespace

std::optional<int> batch_ranks() {
  const auto ranks = parse_count(environment_variable(batch_ranks_variable).value_or(""));
  return ranks > 0 ? std::optional(static_cast<int>(*ranks)) : std::nullopt;
}

Words program_hosts() {
  if (!batch_ranks() || environment_variable("SLURM_JOB_NUM_NODES").value_or("1") == "1")
    return {host_name()};
  return split(trimmed(run({.words = {"scontrol", "show", "hostnames"}, .time_limit = 60}).output),
               '\n');
}

ProgramEnd run_program(const Program& program) {
  const TemporaryFolder session;
  const auto batch_launcher = environment_variable(batch_launcher_variable);
  Process process = batch_launcher ? Process{.words = split(trimmed(*batch_launcher), '\n')}
                                   : mpirun_process(program.ranks, session);
  if (!batch_launcher) allow_spawning(process);
  if (holds_back_lines(process.words.front(), batch_launcher.has_value()))
    process.words.insert(process.words.end(), {"--output", ":raw"});
  for (std::string& word : rank_command(program)) process.words.push_back(std::move(word));
  process.on_output = program.on_output;
  process.on_errors = program.on_errors;

  ProgramEnd end;
  Stopwatch clock;
  process.on_tick = [&](pid_t launcher) {
    program.on_tick();
    // On SIGTERM, srun kills its tasks at once. In a batch job the program is warned instead, and
    // may take until the time limit to save its work.
    const bool is_warning =
        batch_launcher && stop_requested() && end.cause != ProgramEnd::Cause::timed_out;
    if (end.cause != ProgramEnd::Cause::exited) {
      if ((!is_warning && clock.seconds() > grace_seconds) || stop_demanded_twice())
        kill(launcher, SIGKILL);
    } else if (stop_requested() || (program.time_limit && clock.seconds() > program.time_limit)) {
      end.cause = stop_requested() ? ProgramEnd::Cause::stopped : ProgramEnd::Cause::timed_out;
      kill(launcher, is_warning ? SIGUSR1 : SIGTERM);
      clock.restart();
    }
  };
  catch_stop_signals(true);
  const OrphanReaper reaper;
  const Ended ended = run(process);

  // A scheduler's SIGTERM also reaches the ranks, which may die of it before the next tick.
  if (stop_requested() && ended.exit_code != 0) end.cause = ProgramEnd::Cause::stopped;
  // Preemption signals the ranks alone.
  if (batch_launcher && end.cause == ProgramEnd::Cause::exited && ended.exit_code != 0 &&
      tasks_were_terminated(ended.errors))
    end.cause = ProgramEnd::Cause::stopped;
  end.signal = ended.signal != 0 ? ended.signal : signal_of_rank(ended.exit_code);
  end.exit_code = ended.exit_code;
  end.errors = ended.errors;
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  if (!batch_launcher) end.peak_memory = usage.ru_maxrss * 1024;
  return end;
}

void become_program(const Words& arguments) {
  Words words;
  for (const std::string& argument : arguments) words.push_back(from_hex(argument));
  const std::string folder = words.at(0);
  record::wait_for_folder(folder);
  if (chdir(folder.c_str()) != 0) throw RunError(folder, "cannot enter: " + last_system_error());
  if (const auto launcher = surrounding_launcher(); launcher && launcher->is_ours)
    start_on_core(launcher->rank);

  if (!words.at(1).empty()) read_input_from(words[1]);

  setenv("PWD", folder.c_str(), 1);
  for (const char* name :
       {"DIST_SELF_LAUNCHED", "DIST_COLUMNS", batch_launcher_variable, batch_ranks_variable})
    unsetenv(name);
  std::size_t next = 2;
  for (; words.at(next) != end_of_variables; next += 2)
    setenv(words[next].c_str(), words.at(next + 1).c_str(), 1);
  std::vector<char*> argv;
  while (++next < words.size()) argv.push_back(words[next].data());
  argv.push_back(nullptr);
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);
  execv(argv.at(0), argv.data());
  throw RunError(
      argv[0], fmt::format("cannot start on {}: {}", host_name(), last_system_error()),
      "a script needs a first line such as #!/bin/sh, and every node must see the program");
}

}  // namespace dist::launch
