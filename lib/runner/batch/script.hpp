#pragma once

#include <string>
#include <vector>

#include "runner/batch/shape.hpp"

namespace dist::batch {

struct Batch {
  std::string job;                       // "vi-solve"
  std::string name;                      // with no line break
  std::string folder;                    // with no line break or backslash
  std::vector<std::string> assignments;  // for --set
  SlurmOptions options;
  std::vector<BatchJob> jobs;
  bool starts_own_ranks = false;
};

// With several jobs, the script submits itself once for each when it is not run as an array.
std::string batch_script(const Batch& batch);
bool is_batch_script(std::string_view text);

// What sbatch needs, before and after the script's name, for one of several jobs.
std::vector<std::string> sbatch_options(const Batch& batch, const BatchJob& job);
std::vector<std::string> script_arguments(const Batch& batch, const BatchJob& job);

// A job that is submitted from inside another must not inherit that one's tasks and memory. These
// say how to reach the cluster, and so are kept.
inline constexpr std::string_view site_variables =
    "SLURM_CONF|SLURM_CONF_SERVER|SLURM_CLUSTERS|SLURM_JWT|PMIX_MCA_*";

}  // namespace dist::batch
