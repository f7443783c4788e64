#pragma once

#include <string>

#include "jobs/setup.hpp"

namespace dist::jobs {

// How a run or a sweep ended. The texts are on rank 0 only.
struct Ending {
  ExitStatus status = ExitStatus::done;
  std::string output;   // for standard output
  std::string message;  // for standard error
};

// Collective. One attempt at the run in setup.run.out: claims the folder, runs the job, and writes
// the summary. A refusal to touch the folder throws AgreedError. Any other exception means that
// this rank has failed alone, and that the group must be aborted.
Ending attempt_run(Comm& comm, const Setup& setup, const Request& request);

// Collective. The refusals of attempt_run, with nothing written.
// Says, on rank 0, whether the run has finished already.
bool check_attempt(Comm& comm, const Setup& setup, const Request& request);

std::string death_by_signal(const std::string& victim, int signal);
// For a run whose ranks are gone: writes the summary that they could not.
void record_death(const std::string& folder, ExitStatus status, const std::string& reason);

// What to tell the user of a run that a signal stopped.
std::string how_to_resume(const std::string& job, const std::string& folder);
// Relative to the working directory, if it is inside that.
std::string shown_path(const std::string& path);

}  // namespace dist::jobs
