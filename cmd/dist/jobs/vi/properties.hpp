#pragma once

#include <string>

#include "jobs/job.hpp"
#include "markov/service/settings.hpp"

// vi-solve when it is asked properties.

namespace dist::jobs {

// Collective. Checks the model and the properties, without exploring.
std::string plan_properties(Comm& comm, const problem::Settings& settings, const RunOptions& run);

// Collective.
Outcome answer_properties(Comm& comm, Context& context, const problem::Settings& settings);

}  // namespace dist::jobs
