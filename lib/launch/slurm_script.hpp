#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/slurm_options.hpp"

namespace dist::launch {

// SLURM's default MaxArraySize allows indices up to 1000. Point p has the index p % this.
inline constexpr int array_span = 1000;

// What one run asks of SLURM.
struct Shape {
  std::optional<int> tasks;  // unset: one for each core of the nodes that it gets
  std::optional<int> nodes;
  std::optional<int> tasks_per_node;
  std::optional<int> cpus_per_task;
  std::optional<int> least_cpus_per_node;
  bool whole_nodes = false;

  bool operator==(const Shape&) const = default;
};

struct RankWish {
  std::optional<int> ranks;  // unset: "all"
  bool threads = false;
  bool in_sweep = false;  // over the ranks, so that slurm.nodes is only an upper limit
};

// Refuses, through the schema, keys that contradict each other.
Shape shape_of(const RankWish& wish, const SlurmOptions& options, const config::Schema& schema);

// One sbatch call.
struct BatchJob {
  Shape shape;
  std::vector<int> points;  // ascending, within one span; none for a single run
};

struct Batch {
  std::string job;                       // "vi-solve"
  std::string name;                      // with no line break
  std::string folder;                    // with no line break or backslash
  std::vector<std::string> assignments;  // for --set
  SlurmOptions options;
  std::vector<BatchJob> jobs;
};

// Adds a point to the last job if it fits there, and otherwise starts another.
void add_point(std::vector<BatchJob>& jobs, const Shape& shape, int point);

// With several jobs, the script submits itself once for each when it is not run as an array.
std::string batch_script(const Batch& batch);
bool is_batch_script(std::string_view text);

// What sbatch needs, before and after the script's name, for one of several jobs.
std::vector<std::string> sbatch_options(const Batch& batch, const BatchJob& job);
std::vector<std::string> script_arguments(const BatchJob& job);

}  // namespace dist::launch
