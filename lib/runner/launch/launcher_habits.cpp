#include "runner/launch/launcher_habits.hpp"

#include <fnmatch.h>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "parallel/comm/mpi.hpp"
#include "runner/launch/process.hpp"

namespace dist::launch {
namespace {

bool names_open_mpi_5_or_later(std::string_view text, std::string_view before_version) {
  const std::size_t at = text.find(before_version);
  if (at == text.npos) return false;
  text.remove_prefix(at + before_version.size());
  return parse_count(text.substr(0, text.find('.'))) >= 5;
}

}  // namespace

bool holds_back_lines(const std::string& launcher, bool in_batch_job) {
  if (launcher == "srun") return false;
  if (!environment_variable("DIST_MPIRUN") && !in_batch_job)
    return names_open_mpi_5_or_later(mpi_library_version(), "Open MPI v");
  // The user's launcher need not be that of our library, and others refuse the option.
  const std::string version = run({.words = {launcher, "--version"}, .time_limit = 20}).output;
  return names_open_mpi_5_or_later(version, "(Open MPI) ") ||
         version.find("(PRRTE) ") != version.npos;
}

bool tasks_were_terminated(std::string_view errors) {
  for (const std::string& line : split(errors, '\n')) {
    if (fnmatch("*srun: error: *: task*: *", line.c_str(), 0) == 0)
      return line.ends_with(": Terminated");
  }
  return false;
}

}  // namespace dist::launch
