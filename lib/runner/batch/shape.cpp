#include "runner/batch/shape.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace dist::batch {
namespace {

int divide_up(int amount, int parts) { return (amount - 1) / parts + 1; }

Shape threaded_shape(const RankWish& wish, const SlurmOptions& options,
                     const config::Schema& schema) {
  if (options.nodes > 1) {
    schema.refuse("slurm.nodes", fmt::format("threads cannot span {} nodes", *options.nodes),
                  "use run.transport = \"mpi\", or one node");
  }
  if (!wish.ranks) return {.tasks = 1, .nodes = 1, .whole_nodes = true};
  return {.tasks = 1, .nodes = 1, .cpus_per_task = *wish.ranks * options.cpus_per_task.value_or(1)};
}

void require_fit(int ranks, bool in_sweep, const SlurmOptions& options,
                 const config::Schema& schema) {
  if (!options.nodes) return;
  const int nodes = *options.nodes;
  if (options.tasks_per_node) {
    const std::int64_t places = std::int64_t{nodes} * *options.tasks_per_node;
    if (ranks == places || (in_sweep && ranks < places)) return;
    schema.refuse(
        "slurm.nodes",
        fmt::format(
            "slurm.nodes = {} with slurm.tasks_per_node = {} makes {} ranks, but run.ranks is {}",
            nodes, *options.tasks_per_node, places, ranks),
        "drop one of the three; it follows from the other two");
  }
  if (ranks < nodes && !in_sweep) {
    schema.refuse("slurm.nodes",
                  fmt::format("slurm.nodes is {}, but run.ranks is only {}", nodes, ranks),
                  "ask for fewer nodes or more ranks");
  }
}

}  // namespace

Shape shape_of(const RankWish& wish, const SlurmOptions& options, const config::Schema& schema) {
  if (wish.threads) return threaded_shape(wish, options, schema);
  Shape shape{.cpus_per_task = options.cpus_per_task};
  const std::optional<int>& per_node = options.tasks_per_node;
  if (!wish.ranks && !per_node) {
    shape.nodes = options.nodes.value_or(1);
    shape.whole_nodes = true;
    return shape;
  }

  const int ranks = wish.ranks ? *wish.ranks : options.nodes.value_or(1) * *per_node;
  require_fit(ranks, wish.in_sweep, options, schema);
  shape.tasks = ranks;
  if (!per_node && !options.nodes) return shape;
  const int nodes = per_node ? divide_up(ranks, *per_node) : std::min(ranks, *options.nodes);
  shape.nodes = nodes;

  // Left to itself, SLURM fills the first node and gives the others one task each. With
  // --ntasks-per-node it holds that many CPUs on every node, so an uneven split sets a floor
  // instead, unless the remainder could then overfill a node.
  const int floor = ranks / nodes;
  const int remainder = ranks % nodes;
  if (remainder == 0 || (per_node && floor + remainder > *per_node)) {
    shape.tasks_per_node = divide_up(ranks, nodes);
  } else {
    shape.least_cpus_per_node = floor * options.cpus_per_task.value_or(1);
  }
  return shape;
}

void add_point(std::vector<BatchJob>& jobs, const Shape& shape, int point) {
  if (jobs.empty() || jobs.back().shape != shape ||
      jobs.back().points.back() / array_span != point / array_span) {
    jobs.push_back({shape, {}});
  }
  jobs.back().points.push_back(point);
}

}  // namespace dist::batch
