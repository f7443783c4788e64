#pragma once

#include <functional>

#include "runner/run/child.hpp"

namespace dist::run {

// Collective. Makes the plan's runs, and shows the result. `comm` is the ranks of the launcher
// around this process if the runs need MPI, and otherwise this process alone.
ExitStatus execute(Comm& comm, const Plan& plan);
ExitStatus execute(Comm& comm, const RunPlan& plan);
ExitStatus execute(Comm& comm, const JobType& type, const Received& received);

// Calls `body` on the ranks that the launcher started. One of them tells the user of a failure.
ExitStatus with_launched_ranks(const launch::Launcher& launcher, Threading threading,
                               const std::function<ExitStatus(Comm&)>& body);

}  // namespace dist::run
