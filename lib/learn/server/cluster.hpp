#pragma once

#include <optional>
#include <span>

#include "learn/server/server.hpp"
#include "learn/server/worker.hpp"

namespace dist::ps {

// This rank's part in the parameter server: a server, a worker or both. Every call is collective.
class Cluster {
 public:
  Cluster(Comm& comm, const Options& options, const Sharding& sharding, int outputs,
          learn::Optimizer& optimizer, learn::Batches& batches);

  // This rank's part of the table, which may be read and changed between stretches.
  std::span<float> shard() { return shard_; }

  // The workers share this many updates evenly, at most longest_stretch each. When it returns, this
  // rank's shard has all of them.
  void run_stretch(std::int64_t updates, WorkerTally& tally);

 private:
  Comm& comm_;
  Roles roles_;
  Channels channels_;
  Buffer<float> shard_;
  std::optional<Server> server_;
  std::optional<Worker> worker_;
};

}  // namespace dist::ps
