#pragma once

// A run in other processes. The parent leaves the plan in the run folder, and starts
// `dist JOB --plan FILE`. The child removes that file, and reports through summary.json.

#include <string>

#include "runner/run/plan.hpp"
#include "runner/run/summary.hpp"

namespace dist::run {

// Through mpirun if the run needs MPI. If the child dies, this writes its summary.
Ending run_in_child(const RunPlan& plan);

// Collective, in the child.
RunPlan receive_plan(Comm& comm, const JobType& type, const std::string& file,
                     const std::optional<launch::Launcher>& launcher);

}  // namespace dist::run
