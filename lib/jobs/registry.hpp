#pragma once

#include <vector>

#include "jobs/job.hpp"

namespace dist::jobs {

// Each is defined in the file of its name.
Command predict_command();
Command init_command();
Command slurm_command();
Command status_command();
Command report_command();
Command manual_command();
Command doctor_command();
JobType vi_solve_job();
JobType ps_train_job();
JobType allreduce_bench_job();
JobType exchange_job();

inline std::vector<JobType> job_types() {
  return {
      // One line for each job, in the order of --help.
      vi_solve_job(),
      ps_train_job(),
      allreduce_bench_job(),
      exchange_job(),
  };
}

inline std::vector<Command> plain_commands() {
  return {
      predict_command(), init_command(),   slurm_command(),  status_command(),
      report_command(),  doctor_command(), manual_command(),
  };
}

}  // namespace dist::jobs
