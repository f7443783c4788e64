#pragma once

#include <optional>
#include <span>
#include <vector>

#include "markov/model/block.hpp"

namespace dist::markov {

// A path through the ranks, of which each holds the steps in its own states.
struct Path {
  struct Step {
    std::int64_t number;
    Index state;
    Index transition;  // that leads on, from 0 among those of the state
  };

  std::int64_t length = 0;  // in transitions
  // All ranks have as many legs, and each has steps on one rank only.
  std::vector<std::vector<Step>> legs;
};

// Collective. A path with the fewest transitions from one of `starts` to one of `targets`, which
// leaves only states of `through`. Where there is a choice, it takes a state's first transition, so
// from one start the path is the same at any rank count. The graph's ghosts must come last.
std::optional<Path> find_shortest_path(const Block& graph, const std::vector<bool>& starts,
                                       std::span<const std::uint8_t> through,
                                       std::span<const std::uint8_t> targets);

}  // namespace dist::markov
