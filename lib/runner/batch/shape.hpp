#pragma once

// From ranks to nodes, tasks and job arrays.

#include <optional>
#include <vector>

#include "runner/launch/slurm_options.hpp"

namespace dist::batch {

using launch::SlurmOptions;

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

// Adds a point to the last job if it fits there, and otherwise starts another.
void add_point(std::vector<BatchJob>& jobs, const Shape& shape, int point);

}  // namespace dist::batch
