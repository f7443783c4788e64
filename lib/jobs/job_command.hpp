#pragma once

#include "jobs/job.hpp"

namespace dist::jobs {

// The subcommand that runs a job: as one of a launcher's ranks, in this process, or through an
// mpirun of its own.
Command job_command(const JobType& type);

}  // namespace dist::jobs
