#pragma once

// A user's own program on many ranks.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runner/launch/process.hpp"

namespace dist::launch {

// A batch script runs `dist exec` once, and says in these variables how it is to start the ranks.
inline constexpr const char* batch_launcher_variable = "DIST_BATCH_LAUNCHER";  // a word a line
inline constexpr const char* batch_ranks_variable = "DIST_BATCH_RANKS";
std::optional<int> batch_ranks();
// The nodes of the batch job; this host if there is none.
std::vector<std::string> program_hosts();

struct Program {
  std::vector<std::string> words;  // the first is the path of a file
  std::string folder;              // where it starts
  Environment variables;           // for the ranks alone, and not for their launcher
  int ranks = 1;
  std::string input;  // the file that rank 0 has as its standard input, if any
  std::optional<double> time_limit;
  std::function<void(std::string_view)> on_output;
  std::function<void(std::string_view)> on_errors;
  std::function<void()> on_tick;  // many times a second
};

struct ProgramEnd {
  enum class Cause { exited, timed_out, stopped };
  Cause cause = Cause::exited;
  int exit_code = 0;  // 128 + signal if one killed a rank
  int signal = 0;
  std::string errors;                       // the end of its standard error
  std::optional<std::int64_t> peak_memory;  // of the largest process, if all ran on this host
};

// A stop signal or the time limit ends it. None of its processes on this host outlives the call.
ProgramEnd run_program(const Program& program);

// Each rank first runs `dist start-rank ...`, which calls this with its arguments. It turns into
// the program, or throws a RunError.
inline constexpr std::string_view start_rank_command = "start-rank";
[[noreturn]] void become_program(const std::vector<std::string>& arguments);

}  // namespace dist::launch
