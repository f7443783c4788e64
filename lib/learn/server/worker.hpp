#pragma once

#include <array>
#include <vector>

#include "learn/optimizers/optimizer.hpp"
#include "learn/server/protocol.hpp"
#include "learn/server/sharding.hpp"

namespace dist::ps {

// A stretch is a run of clocks between two barriers, at which the ranks can save a checkpoint. This
// limit on its length is therefore also the limit of "unbounded" staleness.
inline constexpr Clock longest_stretch = 256;

struct WorkerTally {
  double compute_seconds = 0;
  double sleep_seconds = 0;
  std::array<double, longest_stretch> reads_by_staleness{};
};

class Worker {
 public:
  Worker(Channels& channels, Roles roles, const Sharding& sharding, int outputs,
         learn::Optimizer& optimizer, learn::Batches& batches, Straggler straggler, Random random);

  // Pushes this many updates and leaves, with nothing in flight.
  void work(Clock clocks, WorkerTally& tally);

 private:
  struct Turn {
    learn::Batch batch;
    std::vector<std::size_t> cuts;  // server s has the batch's keys from cuts[s] to cuts[s + 1]
    std::vector<Receipt> receipts;
    Scratch<float> answer;
    Scratch<float> update;
    std::vector<Request> pulls;
    std::vector<Request> pushes;

    // A server's part of something that has `width` items for each key.
    template <class T>
    std::span<T> part(std::span<T> items, int server, std::size_t width = 1) const {
      return items.subspan(cuts[server] * width, (cuts[server + 1] - cuts[server]) * width);
    }
  };

  void pull(Turn& turn);
  Clock refresh_copy(Clock clock);
  void push(Turn& turn);

  Channels& channels_;
  Roles roles_;
  const Sharding& sharding_;
  int outputs_;
  learn::Optimizer& optimizer_;
  learn::Batches& batches_;
  Straggler straggler_;
  Random random_;
  Buffer<float> copy_;         // of the table, by key; fresh for the current batch
  std::array<Turn, 2> turns_;  // of even and odd clocks
};

}  // namespace dist::ps
