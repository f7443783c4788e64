#pragma once

#include <string>
#include <vector>

#include "markov/input/solution.hpp"

namespace dist::formats {

struct PolicyLimits {
  std::optional<std::int64_t> stages;  // of a finite horizon
  // The model was explored only up to a goal, so a policy may have more states than it has.
  bool is_cut_short = false;
};

// Collective. Reads the lines of this block from a run folder, a .npy of action numbers, or a table
// like solution.csv. That is matched by the states' variables if it has them all, and else by
// label.
markov::PolicyTable read_policy(Comm& comm, const std::string& path, const StateBlock& states,
                                const Names& actions, const PolicyLimits& limits = {});

// Collective. Sorts the lines, joins repeated ones, and makes each draw's probabilities sum to 1.
// A stage leads to the next, and the last to itself. `source` is for messages.
void settle_policy(Comm& comm, markov::PolicyTable& table, bool has_probabilities,
                   const Names& states, const std::string& source);

}  // namespace dist::formats
