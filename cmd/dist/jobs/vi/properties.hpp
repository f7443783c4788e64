#pragma once

#include <string>

#include "jobs/job.hpp"
#include "markov/service/settings.hpp"

// vi-solve when it is asked the properties of a model in the PRISM language.

namespace dist::jobs {

// Collective. Checks the model and the properties, without exploring.
std::string plan_properties(Comm& comm, const problem::Settings& settings);

// Collective.
Outcome answer_properties(Comm& comm, Context& context, const problem::Settings& settings);

}  // namespace dist::jobs
