#pragma once

#include "runner/run/inputs.hpp"
#include "runner/run/plan.hpp"
#include "runner/run/summary.hpp"

namespace dist::run {

// What a rank hands on from one point of a path to the next.
struct Kept {
  std::optional<RunFiles> files;  // as they were when the job read them
  std::any of_job;
};

// Collective. One attempt at a run: claims the folder, runs the job, and writes the summary. A
// refusal to touch the folder throws AgreedError. Any other exception means that this rank has
// failed alone, and that the group must be aborted.
Ending attempt(Comm& comm, const RunPlan& plan, Kept* kept = nullptr);

}  // namespace dist::run
