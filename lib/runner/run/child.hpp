#pragma once

// A run in other processes. The parent leaves the plan in the run folder, and starts
// `dist JOB --plan FILE`. The child removes that file, and reports through summary.json.

#include <string>

#include "runner/run/plan.hpp"
#include "runner/run/summary.hpp"

namespace dist::run {

// Through mpirun if the run needs MPI. If the child dies, this writes its summary.
Ending run_in_child(const RunPlan& plan);

// All points on the ranks of one mpirun, which show their progress themselves.
Ending run_sweep_in_child(const Plan& plan);

struct Received {
  config::Experiment experiment;  // without axes, the settings of a RunPlan
  Invocation invocation;
};

// Collective, in the child.
Received receive_plan(Comm& comm, const std::string& file,
                      const std::optional<launch::Launcher>& launcher);

}  // namespace dist::run
