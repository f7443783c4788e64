#pragma once

#include <algorithm>
#include <cstdint>

#include "learn/server/types.hpp"
#include "learn/server/worker.hpp"

namespace dist::ps {

// Workers run in rounds of whole epochs, and between rounds all ranks measure the objective.
struct Schedule {
  static constexpr Clock clocks_per_staleness = 5;
  static constexpr Clock fewest_batches = 16;
  // sdca steps after every row, so a batch only sets how often it communicates.
  static constexpr std::int64_t largest_sdca_batch = 65'536;
  static constexpr std::int64_t largest_sgd_batch = 256;

  Schedule(const Options& options, Method method, std::int64_t most_rows_of_a_worker) {
    const auto divide_up = [](std::int64_t a, std::int64_t b) { return (a - 1) / b + 1; };
    // A round that is short beside the staleness would synchronise workers more than the gate does.
    const Clock shortest_round = std::min(
        clocks_per_staleness * (std::min(options.staleness, longest_stretch) + 1), longest_stretch);
    const std::int64_t largest_batch =
        method == Method::sdca ? largest_sdca_batch : largest_sgd_batch;
    const std::int64_t rows = most_rows_of_a_worker;
    clocks_per_epoch =
        options.batch
            ? divide_up(rows, *options.batch)
            : std::min(std::max({fewest_batches, shortest_round, divide_up(rows, largest_batch)}),
                       rows);
    clocks_per_round = divide_up(shortest_round, clocks_per_epoch) * clocks_per_epoch;
  }

  Clock clocks_per_epoch;
  Clock clocks_per_round;
};

}  // namespace dist::ps
