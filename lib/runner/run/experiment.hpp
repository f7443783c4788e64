#pragma once

// From a file and flags to the experiment of one job.

#include <string>
#include <vector>

#include "base/config/experiment.hpp"
#include "runner/run/job.hpp"

namespace dist::run {

// Whether an operand is for load_experiment(), as opposed to being a model or data.
bool names_experiment(const std::string& path);
// An experiment file, or the config.toml of a run or sweep folder.
config::Experiment load_experiment(const std::string& path);

// The job that the file names, or else the one that has most of its tables; null if none has any.
const JobType* job_of(const config::Experiment& experiment, const std::vector<JobType>& types);
// Refuses an experiment that is plainly for another of the jobs.
void require_job(const config::Experiment& experiment, const JobType& type,
                 const std::vector<JobType>& types);

// Lays the flags over the file, and names the experiment. With `resume`, one that was loaded from a
// run's folder goes on in that folder.
config::Experiment with_flags(config::Experiment experiment, const JobType& type,
                              const std::vector<config::FlagValue>& flags, bool resume);

}  // namespace dist::run
