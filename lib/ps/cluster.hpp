#pragma once

#include <optional>
#include <span>

#include "ps/server.hpp"
#include "ps/worker.hpp"

namespace dist::ps {

// This rank's part in the parameter server: a server, a worker or both. Every call is collective.
class Cluster {
 public:
  Cluster(Comm& comm, const Options& options, const learn::Problem& problem,
          learn::Optimizer& optimizer, learn::Batches& batches);

  // Between stretches, every rank has the whole table, and may change it if all do so alike.
  std::span<float> table() { return table_; }

  // The workers push this many updates between them, the lower ranks one more where it does not
  // come out even; at most longest_stretch each.
  void run_stretch(std::int64_t updates, WorkerTally& tally);

 private:
  Comm& comm_;
  Roles roles_;
  Channels channels_;
  Buffer<float> table_;
  std::vector<std::int64_t> shard_sizes_;
  std::span<float> shard_;
  std::optional<Server> server_;
  std::optional<Worker> worker_;
};

}  // namespace dist::ps
