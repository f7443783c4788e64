#pragma once

#include <optional>
#include <string>

#include "jobs/attempt.hpp"

namespace dist::jobs {

// The point that --point names; null without that flag.
const config::Point* chosen_point(const Request& request);

// Collective. Runs the points in turn: on `comm` under a launcher, and otherwise each in a process
// of its own, so that one can die without the others.
Ending run_sweep(Comm& comm, const Request& request,
                 const std::optional<launch::Launcher>& launcher);

// Collective. For --dry-run, of a sweep or a single run.
Ending plan(Comm& comm, const Request& request, const std::optional<launch::Launcher>& launcher);

// Gives the points of a sweep that goes on the folders that they already have, since more values or
// repeats would name them otherwise.
void keep_point_folders(Request& request);

// Writes a sweep's sweep.json and config.toml. If some point has begun or was submitted, that needs
// `resume`, the same problem, and all such points among the new. With --point, a sweep that has
// grown since is left as it is.
void open_sweep(const Request& request, const std::string& folder, bool resume);
// Writes sweep.csv from the points' summaries.
void write_sweep_table(const std::string& folder);

}  // namespace dist::jobs
