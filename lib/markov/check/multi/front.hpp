#pragma once

#include "markov/check/multi/generation.hpp"

namespace dist::markov::multi {

using Point = std::array<double, 2>;

// The corners of the Pareto front of the costs of two aims, by the first one ascending. A mixture
// within the limits achieves each, and none is beyond their polyline by more than the tolerance.
// Empty if the oracle is too imprecise to prove that. Some mixture of `columns` meets the limits.
std::vector<Point> find_front(Generation& generation, std::span<const Aim> aims,
                              std::array<std::size_t, 2> axes, Columns columns,
                              const Tolerance& tolerance);

}  // namespace dist::markov::multi
