#pragma once

// Whether a run may take its folder, and go on with what is there. Refusals are InputErrors.

#include <string>

#include "runner/run/plan.hpp"

namespace dist::run {

// Refuses a folder that holds a sweep, or files that a run would overwrite.
void require_folder_for_run(const std::string& folder);
// The run that this one goes on with. Its manifest is null for a fresh start.
record::RunFolder earlier_run(const RunPlan& plan);

// Refuses other keys or inputs than `earlier` had. Says whether it has left nothing to do.
bool is_complete(const RunPlan& plan, const record::Value& inputs,
                 const record::RunFolder& earlier);
// Collective. All of the above, with nothing written. The answer is on rank 0.
bool is_complete(Comm& comm, const RunPlan& plan);

// Refuses a key that defines the problem and differs from `earlier_settings`. Input paths may
// differ: their contents are compared instead. Says whether all of the job's keys are as they were.
bool require_same_problem(const config::Schema& schema, const record::Value& earlier_settings,
                          const std::string& folder);

}  // namespace dist::run
