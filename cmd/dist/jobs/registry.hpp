#pragma once

#include <vector>

#include "jobs/job.hpp"

namespace dist::jobs {

// Each is defined in the folder of its job.
JobType vi_solve_job();
JobType ps_train_job();
JobType allreduce_bench_job();
JobType exchange_job();
JobType exec_job();

// In the order of --help.
inline std::vector<JobType> job_types() {
  return {vi_solve_job(), ps_train_job(), allreduce_bench_job(), exchange_job(), exec_job()};
}

}  // namespace dist::jobs
