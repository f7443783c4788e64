#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// Where paths from some states can be after a number of steps: only in states whose distance is at
// most that number, and equal to it modulo the period.
struct Cone {
  static constexpr Index outside = std::numeric_limits<Index>::max();

  Buffer<Index> distance;   // for each slot; `outside` too if no step changes its value
  std::int64_t period = 0;  // 0 if all paths to a state have one length
};

// Collective. Of the paths of up to `radius` steps from these states of each rank.
Cone cone_from(std::span<const Index> states, const Equations& equations,
               std::span<const std::uint8_t> is_held, std::int64_t radius);

}  // namespace dist::markov
