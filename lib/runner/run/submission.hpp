#pragma once

// A folder's slurm.json: what `dist slurm` was last asked for there, and the jobs that run it.

#include <string>

#include "base/config/experiment.hpp"
#include "runner/run/job.hpp"

namespace dist::run {

struct SlurmJob {
  std::string id;
  std::string cluster;  // empty if it is not known
};
// From "41" or "41;cluster", as `sbatch --parsable` prints it.
SlurmJob parse_slurm_job(std::string_view text);

// Followed by such text, names the empty file that a script leaves for each array it submits.
inline constexpr std::string_view job_marker = ".job-";

// Null if there is no such file. Its `job_ids` and their `clusters` include those of the markers.
record::Value read_submission(const std::string& folder);
config::Experiment submitted_experiment(const std::string& folder, const JobType& type);

// These do nothing if the folder has no slurm.json, or has the job already.
void record_job(const std::string& folder, const SlurmJob& job);
void record_surrounding_job(const std::string& folder);

// A job may still be waiting to run in such a folder, however empty that is.
bool was_submitted(const std::string& folder);
void require_not_submitted(const std::string& folder);

}  // namespace dist::run
