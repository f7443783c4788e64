#pragma once

// The thread transport: every rank in this process.

#include "parallel/comm/comm.hpp"

namespace dist {

struct ThreadOptions {
  // A send never ends before its receive starts, so that code which counts on buffering deadlocks.
  bool strict = false;
  // Delays messages at random, by this seed, to shuffle the order in which they arrive.
  std::optional<std::uint64_t> delay_seed;
  // The simulated node of each rank; empty puts them all on one.
  std::vector<int> nodes;
};

// What a wait throws after another rank has failed.
class Aborted : public std::exception {
 public:
  const char* what() const noexcept override { return "stopped because another rank failed"; }
};

void run_on_threads(int ranks, const std::function<void(Comm&)>& body,
                    const ThreadOptions& options);

// Runs body(comm) on `ranks` threads, rank 0 on the caller's, and returns the results in rank
// order. A rank that throws releases the others, and the first such error is rethrown. So is a
// deadlock, with who waits for whom, unless a duplicate() lives: its thread may still act.
template <class Body>
auto run_ranks(int ranks, Body&& body, const ThreadOptions& options = {}) {
  using Result = std::invoke_result_t<Body&, Comm&>;
  if constexpr (std::is_void_v<Result>) {
    run_on_threads(ranks, std::ref(body), options);
  } else {
    std::vector<std::optional<Result>> slots(ranks);
    run_on_threads(ranks, [&](Comm& comm) { slots[comm.rank()].emplace(body(comm)); }, options);
    std::vector<Result> results;
    results.reserve(slots.size());
    for (std::optional<Result>& slot : slots) results.push_back(std::move(*slot));
    return results;
  }
}

// A group of one rank, which needs no MPI.
Comm solo_comm();

}  // namespace dist
