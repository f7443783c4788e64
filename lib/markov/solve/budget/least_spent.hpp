#pragma once

#include "markov/model/block.hpp"
#include "markov/solve/budget/budget.hpp"

namespace dist::markov {

// Collective. For each slot, at most what the last counter shows when a path from the seeds
// arrives; infinity if none does. Paths end at the states in `is_end`.
std::vector<double> least_spent(const Block& graph, const Budget& budget,
                                std::span<const Index> seeds, std::span<const std::uint8_t> is_end);

}  // namespace dist::markov
