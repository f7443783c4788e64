#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dist::launch {

using Environment = std::map<std::string, std::string>;

Environment current_environment();
std::optional<std::string> environment_variable(const char* name);

// Searches PATH, unless the name has a slash.
std::optional<std::string> find_program(const std::string& name);
std::string own_program();

struct Process {
  std::vector<std::string> words;  // the first is looked up with find_program
  Environment environment = current_environment();
  std::string input;
  // These get the streams as they come. With on_output, standard output is not kept.
  std::function<void(std::string_view)> on_output;
  std::function<void(std::string_view)> on_errors;
  // Called many times a second while the process lives.
  std::function<void(pid_t)> on_tick;
  std::optional<double> time_limit;  // seconds, after which it is killed
  bool blocks_sigterm = false;
};

struct Ended {
  int exit_code = 0;  // 128 + signal if one ended it
  int signal = 0;
  std::string output;
  std::string errors;  // the end of it, if it was long
};

// Runs the process in a process group of its own, so that only the caller hears Ctrl-C. If the
// caller dies, it is killed with all that it has started. Throws a RunError if there is no such
// program.
Ended run(const Process& process);

// As one word for a POSIX shell.
std::string shell_quoted(std::string_view word);

}  // namespace dist::launch
