#pragma once

#include "jobs/job.hpp"
#include "markov/service/solve.hpp"

namespace dist::jobs {

// Collective. Writes the solution's files, and says what the user is told. Values that fall short
// of the tolerance are written too, with their true bound.
Outcome write_outcome(Comm& comm, Context& context, const problem::Settings& settings,
                      const problem::Solved& solved);

}  // namespace dist::jobs
