#pragma once

#include "runner/run/plan.hpp"
#include "runner/run/summary.hpp"

namespace dist::run {

// Collective. One attempt at a run: claims the folder, runs the job, and writes the summary. A
// refusal to touch the folder throws AgreedError. Any other exception means that this rank has
// failed alone, and that the group must be aborted.
Ending attempt(Comm& comm, const RunPlan& plan);

}  // namespace dist::run
