#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/sweep.hpp"
#include "jobs/job.hpp"
#include "launch/mpirun.hpp"
#include "launch/slurm_options.hpp"

namespace dist::jobs {

inline constexpr int all_cores = 0;  // run.ranks = "all"

// A job, the tables that all jobs share, and the schema that is bound to them.
struct Setup {
  explicit Setup(const JobType& job_type, const config::Settings& settings = {});
  Setup(const Setup&) = delete;
  Setup& operator=(const Setup&) = delete;

  // Fixes the rank count, and runs every check that reads no data.
  void settle(const std::optional<launch::Launcher>& launcher = {});

  const JobType& type;
  std::unique_ptr<Job> job;
  RunOptions run;
  config::SweepOptions sweep;
  launch::SlurmOptions slurm;
  config::Schema schema;

 private:
  bool ranks_from_flag_ = false;
};

// What a command line asks of a job.
struct Request {
  const JobType& type;
  const Arguments& arguments;
  config::Experiment experiment;      // with the flags laid over it
  std::vector<config::Point> points;  // empty for a single run
  std::string name;
  std::string out;  // empty if none was given

  bool resume() const { return arguments.has("resume"); }
  record::Console console() const;
};

// The command's FILE, if it has one. A run or sweep folder stands for its config.toml.
config::Experiment read_operand(const Arguments& arguments);
// The one that the file names, or else the one that has most of its tables.
const JobType* job_of(const config::Experiment& experiment, const std::vector<JobType>& types);
Request make_request(const JobType& type, config::Experiment experiment,
                     const Arguments& arguments);

// run.out; or with --resume the latest folder of this name; or a new one, made if `create`.
std::string choose_folder(const Request& request, bool create = true);

// The whole request, or one point of it, after Setup::settle.
std::unique_ptr<Setup> settled_setup(const Request& request, const config::Point* point,
                                     const std::optional<launch::Launcher>& launcher);

// A command line that runs these settings in `folder`, with the request's switches.
std::vector<std::string> command_for(const Request& request, config::Settings settings,
                                     const std::string& folder);

Flag set_flag();
std::string flag_group(const std::string& table);
// The flags that stand for keys.
std::vector<Flag> flags_of(const config::Schema& schema);

}  // namespace dist::jobs
