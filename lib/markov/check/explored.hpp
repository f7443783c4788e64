#pragma once

#include "markov/explore/explore.hpp"
#include "markov/input/prism/successors.hpp"

namespace dist::markov {

// A model in the PRISM language, explored.
struct Explored {
  const prism::Program& program;
  prism::Successors& successors;
  const Space& space;
  std::span<const int> rewards;  // the structure of each kind of payoff

  int payoff_kind(int structure) const {
    return static_cast<int>(std::ranges::find(rewards, structure) - rewards.begin());
  }
};

}  // namespace dist::markov
