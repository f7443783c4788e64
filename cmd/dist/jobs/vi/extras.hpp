#pragma once

#include "jobs/job.hpp"
#include "markov/service/solve.hpp"

namespace dist::jobs {

// Collective. Writes the Q-values and the long-run distribution, if they were asked for, and adds
// them to the outcome.
void write_extras(Comm& comm, Context& context, const problem::Settings& settings,
                  const problem::Solved& found, Outcome& outcome);

}  // namespace dist::jobs
