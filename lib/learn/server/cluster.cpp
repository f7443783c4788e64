#include "learn/server/cluster.hpp"

#include <thread>

#include "base/partition.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::ps {

Cluster::Cluster(Comm& comm, const Options& options, const Sharding& sharding, int outputs,
                 learn::Optimizer& optimizer, learn::Batches& batches)
    : comm_(comm),
      roles_(comm.size(), options.servers),
      channels_(comm),
      shard_(sharding.features().size() * optimizer.width()) {
  if (roles_.serves(comm.rank())) {
    server_.emplace(channels_, roles_, sharding, options.staleness, optimizer, shard_);
  }
  if (roles_.works(comm.rank())) {
    // A stream of its own, so that the delays are the same whatever else is drawn.
    worker_.emplace(channels_, roles_, sharding, outputs, optimizer, batches, options.straggler,
                    Random(~options.seed, comm.rank()));
  }
}

void Cluster::run_stretch(std::int64_t updates, WorkerTally& tally) {
  const auto work = [&] {
    worker_->work(block_of(updates, comm_.rank() - roles_.first_worker, roles_.workers).size(),
                  tally);
  };
  if (server_ && worker_) {
    // The shard is served while the worker computes or sleeps. Either thread may be waiting for the
    // other when that fails, and only an abort releases it.
    const std::jthread serving([this] {
      try {
        server_->serve();
      } catch (...) {
        comm_.abort(std::current_exception());
      }
    });
    try {
      work();
    } catch (...) {
      comm_.abort(std::current_exception());
      throw;
    }
  } else if (server_) {
    server_->serve();
  } else {
    work();
  }
  // A worker must not start its next stretch at a server that is still in this one.
  barrier(comm_);
}

}  // namespace dist::ps
