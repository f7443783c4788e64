#pragma once

#include <string>

#include "jobs/job.hpp"
#include "markov/service/settings.hpp"

namespace dist::jobs {

// Collective. Checks the model and the other inputs, and describes the run.
std::string plan_vi(Comm& comm, const problem::Settings& settings, const RunOptions& run);
// Collective. The same, where properties are asked. It explores no PRISM model.
std::string plan_properties(Comm& comm, const problem::Settings& settings, const RunOptions& run);

}  // namespace dist::jobs
