#pragma once

#include <algorithm>
#include <cstdint>

#include "ps/types.hpp"
#include "ps/worker.hpp"

namespace dist::ps {

// Workers run in rounds of whole epochs, and between rounds all ranks measure the objective.
struct Schedule {
  Schedule(const Options& options, Method method, std::int64_t most_rows_of_a_worker) {
    const auto divide_up = [](std::int64_t a, std::int64_t b) { return (a - 1) / b + 1; };
    // A round that is short beside the staleness would keep workers closer than the gate does.
    const Clock shortest_round =
        std::min(5 * (std::min(options.staleness, longest_stretch) + 1), longest_stretch);
    const std::int64_t largest_batch = method == Method::sdca ? 65'536 : 256;
    const std::int64_t rows = most_rows_of_a_worker;
    clocks_per_epoch =
        options.batch
            ? divide_up(rows, *options.batch)
            : std::min(std::max({Clock{16}, shortest_round, divide_up(rows, largest_batch)}), rows);
    clocks_per_round = divide_up(shortest_round, clocks_per_epoch) * clocks_per_epoch;
  }

  Clock clocks_per_epoch;
  Clock clocks_per_round;
};

}  // namespace dist::ps
