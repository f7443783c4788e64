#pragma once

#include "comm/comm.hpp"
#include "mdp/model.hpp"
#include "vi/types.hpp"

namespace dist::vi {

// Collective. Takes this rank's block by value, because it renumbers and reorders it in place.
Solution solve(Comm& comm, mdp::Model model, const Problem& problem, const Options& options,
               const Hooks& hooks = {}, const Snapshot& start = {});

// What a rank needs to hold and solve a block of this size, out of `total_states` states.
std::int64_t memory_needed(const mdp::ModelSize& block, std::int64_t total_states,
                           const Problem& problem);

}  // namespace dist::vi
