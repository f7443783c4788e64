#pragma once

#include "jobs/job.hpp"
#include "markov/service/settings.hpp"

// vi-solve when it is asked properties.

namespace dist::jobs {

// Collective.
Outcome answer_properties(Comm& comm, Context& context, const problem::Settings& settings);

}  // namespace dist::jobs
