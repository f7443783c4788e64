#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/config/schema.hpp"

namespace dist::launch {

enum class SlurmLauncher { srun, mpirun };

struct SlurmOptions {
  std::string profile;
  std::string partition;
  std::string account;
  std::string qos;
  std::optional<double> time;  // seconds
  std::optional<int> nodes;
  std::optional<int> tasks_per_node;
  std::optional<int> cpus_per_task;
  std::optional<std::int64_t> memory;  // bytes on each node; 0 for all that it has
  std::string constraint;
  bool exclusive = false;
  std::string mail;
  std::vector<std::string> modules;
  std::vector<std::string> setup;
  SlurmLauncher launcher = SlurmLauncher::srun;
  std::string mpi;
  std::optional<double> signal_before;  // seconds
  int max_requeues = 10;
  std::optional<int> max_parallel;
  std::vector<std::string> extra;
  std::string executable;
};

void declare(config::Schema& schema, SlurmOptions& options);

// The srun plug-in that starts the MPI library of this build.
std::string usual_mpi_plugin();
// Seconds, from a time limit as sbatch reads it: "90" is minutes, and "1:30" minutes and seconds.
std::optional<double> parse_sbatch_time(std::string_view text);

}  // namespace dist::launch
