#pragma once

#include <memory>
#include <string>

#include "base/config/sweep.hpp"
#include "runner/launch/slurm_options.hpp"
#include "runner/record/value.hpp"
#include "runner/run/job.hpp"

namespace dist::run {

inline constexpr int all_cores = 0;  // run.ranks = "all"

// Settings as typed values: a job with its options, the tables that all jobs share, and the schema
// that is bound to both. Each value has been checked by itself; a RunPlan checks them together.
struct Configuration {
  explicit Configuration(const JobType& type, const config::Settings& settings = {});
  Configuration(const Configuration&) = delete;
  Configuration& operator=(const Configuration&) = delete;

  std::unique_ptr<Job> job;
  RunOptions run;
  config::SweepOptions sweep;
  launch::SlurmOptions slurm;
  config::Schema schema;
};

// A key's value as the JSON files of a run folder hold it; null if it is unset.
record::Value typed_value(const config::Option& option, const std::optional<config::Words>& words);
// Whether the key says what was run, as opposed to where and how often.
bool is_recorded(const config::Option& option);
// The value of each of those keys.
record::Value settings_of(const config::Schema& schema);

}  // namespace dist::run
