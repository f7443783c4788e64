#pragma once

#include <cstdint>

#include <functional>

#include "markov/model/model.hpp"

namespace dist::markov {

enum class Family { garnet, maze, queue, inventory };

inline constexpr std::int64_t min_generated_states = 16;

// A model whose payoffs are costs. Only garnet has exactly `states` states.
struct Recipe {
  Family family = Family::garnet;
  std::int64_t states = min_generated_states;
  std::uint64_t seed = 1;
};

// A close estimate for the whole model, which allocates nothing.
ModelSize estimate_size(const Recipe& recipe);

// Block `part` of `parts`. The model does not depend on how it is cut.
Model generate(
    const Recipe& recipe, int part, int parts, const std::function<void()>& pause = [] {});

}  // namespace dist::markov
