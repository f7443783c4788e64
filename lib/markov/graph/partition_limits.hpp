#pragma once

#include <cstdint>

namespace dist::markov {

// The sizes between which states are partitioned by the graph. Tests lower them.
struct PartitionLimits {
  std::int32_t least_states = 20'000;
  std::int32_t cached_states =
      1 << 20;  // in a larger block, a transition within it can be far too,
  std::int32_t near_distance = 1 << 16;  // if it is longer than this
  std::int64_t most_gathered_edges = 100'000'000;
};

}  // namespace dist::markov
