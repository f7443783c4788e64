#pragma once

#include <array>
#include <type_traits>

#include "base/stopwatch.hpp"
#include "learn/server/worker.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::ps {

// Accounts for a rank's time and traffic between two reports.
class ActivityMeter {
 public:
  ActivityMeter(Comm& comm, const Sharding& sharding) : comm_(comm), sharding_(sharding) {}

  WorkerTally& tally() { return tally_; }

  // Counts the step's time as computing, except for its exchanges with other ranks.
  template <class Step>
  std::invoke_result_t<Step> computing(const Step& step) {
    const Stopwatch clock;
    const double exchanging = sharding_.seconds();
    auto result = step();
    tally_.compute_seconds += clock.seconds() - (sharding_.seconds() - exchanging);
    return result;
  }

  // Collective. Starts the next period.
  Activity collect() {
    WorkerTally tally = std::exchange(tally_, {});
    allreduce(comm_, std::span(tally.reads_by_staleness), Sum{});
    const double idle = period_.seconds() - tally.compute_seconds - tally.sleep_seconds;
    const std::int64_t before = std::exchange(bytes_sent_, comm_.bytes_sent());
    const std::array mine{tally.compute_seconds, std::max(idle, 0.0), tally.sleep_seconds,
                          static_cast<double>(bytes_sent_ - before)};
    Activity activity;
    for (const auto [compute, wait, sleep, bytes] : allgather(comm_, mine)) {
      activity.compute_seconds.push_back(compute);
      activity.wait_seconds.push_back(wait);
      activity.sleep_seconds.push_back(sleep);
      activity.bytes_sent.push_back(bytes);
    }
    auto& reads = activity.staleness;
    reads.assign(tally.reads_by_staleness.begin(), tally.reads_by_staleness.end());
    while (!reads.empty() && reads.back() == 0) reads.pop_back();
    period_.restart();
    return activity;
  }

 private:
  Comm& comm_;
  const Sharding& sharding_;
  WorkerTally tally_;
  Stopwatch period_;
  std::int64_t bytes_sent_ = comm_.bytes_sent();
};

}  // namespace dist::ps
