#pragma once

#include "runner/run/plan.hpp"
#include "runner/run/summary.hpp"

namespace dist::run {

// Collective. Runs the points in turn: on `comm` under a launcher, and otherwise each in processes
// of its own, so that one can die without the others. The points of a path share theirs.
Ending run_sweep(Comm& comm, const Plan& plan);

}  // namespace dist::run
