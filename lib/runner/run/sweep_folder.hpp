#pragma once

// The files that the points of a sweep share. Array tasks on many nodes may call these at once,
// also on a file system without locks.

#include <string>

#include "runner/run/plan.hpp"

namespace dist::run {

// Writes sweep.json and config.toml. If some point has begun or was submitted, that needs --resume,
// the same problem, and all such points among the new. With --point, a sweep that has grown since
// is left as it is.
void open_sweep(const Plan& plan, const std::string& folder);

// Writes sweep.csv from the points' summaries.
void write_sweep_table(const std::string& folder);

// The `folder`, `values` and `figure` of the finished point with the least of that; null if none.
record::Value best_point(const record::SweepFolder& sweep, const std::string& figure);

}  // namespace dist::run
