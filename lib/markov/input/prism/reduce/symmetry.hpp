#pragma once

#include "markov/input/prism/reduce/observations.hpp"

namespace dist::prism {

// Lists of variables that can trade their values in any order, and neither the program nor what is
// observed would tell. Renamed copies of a module mostly are such.
using SymmetricBlocks = std::vector<std::vector<Field>>;

// No variable is in two of them.
std::vector<SymmetricBlocks> find_symmetries(const Program& program, const Observations& observed);

}  // namespace dist::prism
