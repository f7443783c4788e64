#pragma once

// What is to be run, parsed once. The dry run, the local run, the sweep and the batch script all
// read a Plan, and none can change it.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/launch/mpirun.hpp"
#include "runner/record/folder.hpp"
#include "runner/run/configuration.hpp"

namespace dist::run {

// How dist was called, as opposed to what it was asked to compute.
struct Invocation {
  bool resume = false;
  bool json = false;
  record::Level verbosity = record::Level::notice;
  std::vector<std::string> command_line;
  std::optional<std::string> point;  // of a sweep, as typed after --point
  std::optional<launch::Launcher> launcher;
  bool has_parent = false;  // another dist started this process, and shows the result
};

// One run: a whole experiment, or one point of a sweep.
class RunPlan {
 public:
  // Fixes the rank count, and makes every check that reads no data. `given` includes run.out.
  RunPlan(const JobType& job_type, config::Settings given, Invocation how);

  const Job& job() const { return *configuration_->job; }
  const RunOptions& options() const { return configuration_->run; }
  const config::Schema& schema() const { return configuration_->schema; }
  const std::string& folder() const { return options().out; }
  // The benchmarks time MPI's own calls, so they need it on one rank too.
  bool needs_mpi() const;

  const JobType& type;
  const config::Settings settings;
  const Invocation invocation;

 private:
  std::shared_ptr<const Configuration> configuration_;
};

// An experiment: one run, or the points of a sweep.
class Plan {
 public:
  Plan(const JobType& job_type, config::Experiment asked, Invocation how);

  const JobType& type;
  const config::Experiment experiment;
  const Invocation invocation;
  const Configuration common;  // without the swept keys

  const std::string& name() const { return common.run.name; }
  bool is_sweep() const { return !points_.empty(); }
  std::size_t run_count() const { return std::max<std::size_t>(points_.size(), 1); }
  const std::vector<record::SweepPoint>& points() const { return sweep_.points; }
  // The one that --point names.
  std::optional<std::size_t> chosen_point() const;
  // As sweep.json holds it.
  record::SweepFolder sweep_in(const std::string& folder) const;

  // run.out; or on --resume the latest folder of this name; or a new one, which is made if
  // `create`.
  std::string choose_folder(bool create) const;
  // `folder` is the experiment's, and a point has its own inside that.
  config::Settings settings_at(std::size_t index, const std::string& folder) const;
  RunPlan run_at(std::size_t index, const std::string& folder) const;
  // Throws what the first faulty one of the runs that will be made would.
  void check_runs() const;

 private:
  void keep_earlier_point_folders();

  std::vector<config::Point> points_;
  record::SweepFolder sweep_;
};

}  // namespace dist::run
