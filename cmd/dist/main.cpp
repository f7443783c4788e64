#include <fmt/core.h>

#include <algorithm>

#include "commands/commands.hpp"
#include "help.hpp"
#include "parallel/comm/mpi.hpp"
#include "parse.hpp"
#include "runner/launch/mpirun.hpp"
#include "runner/launch/program.hpp"
#include "runner/launch/signals.hpp"
#include "runner/record/recorder.hpp"
#include "runner/run/version.hpp"

namespace dist::cli {
namespace {

std::string version_line() {
  const run::Build build = run::this_build();
  const std::string commit = *build.commit != '\0' ? fmt::format("commit {}, ", build.commit) : "";
  return fmt::format("dist {} ({}{}, {})\n", build.version, commit, build.compiler,
                     mpi_library_version());
}

const Command& find_command(const std::vector<Command>& commands, const std::string& name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return *found;
  config::Words names;
  for (const Command& command : commands) names.push_back(command.name);
  const std::string meant = config::nearest(name, names);
  throw InputError("", fmt::format("there is no command \"{}\"", name),
                   meant.empty() ? "see `dist --help`" : fmt::format("did you mean {}?", meant));
}

ExitStatus run_command(const std::vector<std::string>& line) {
  if (line.size() > 2 && line[1] == launch::start_rank_command)
    launch::become_program({line.begin() + 2, line.end()});
  const std::vector<Command> commands = all_commands();
  if (line.size() < 2) {
    record::tell(overview(commands));
    return ExitStatus::bad_input;
  }
  const std::string& first = line[1];
  if (first == "--version") {
    print(version_line());
  } else if (first == "--help" || first == "-h" || first == "help") {
    print(line.size() > 2 ? help_of(find_command(commands, line[2])) : overview(commands));
  } else {
    const Command& command = find_command(commands, first);
    const Arguments arguments = parse_arguments(command, line);
    if (!arguments.has("help")) return command.run(arguments);
    print(help_of(command));
  }
  return ExitStatus::done;
}

}  // namespace
}  // namespace dist::cli

// Visible, so that a simulator can load it.
[[gnu::visibility("default")]] int main(int argc, char** argv) {
  dist::launch::survive_write_signals();
  try {
    return static_cast<int>(dist::cli::run_command({argv, argv + argc}));
  } catch (const std::exception&) {
    // Every copy finds the same fault in a command line. The others leave it to the first, whom
    // their failure would have the launcher kill.
    const auto launcher = dist::launch::surrounding_launcher();
    const dist::Error error = dist::current_error();
    if (launcher && launcher->rank != 0 && error.status() == dist::ExitStatus::bad_input) return 0;
    dist::run::complain(error.what());
    return static_cast<int>(error.status());
  }
}
