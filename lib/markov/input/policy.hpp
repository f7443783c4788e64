#pragma once

#include <string>
#include <vector>

#include "markov/input/solution.hpp"

namespace dist::formats {

struct StoredPolicy {
  std::int64_t stages = 1;
  // For each state of the block, stage after stage from the last to the first; markov::no_action
  // for one that the file gives none.
  std::vector<Index> actions;
};

// Collective. Reads a run folder, a .npy of action numbers, or a table with the columns state and
// action, and perhaps stage, which is matched by label.
StoredPolicy read_policy(Comm& comm, const std::string& path, const StateBlock& states,
                         const Names& actions, std::int64_t most_stages);

}  // namespace dist::formats
