#pragma once

#include <optional>

#include "comm/comm.hpp"
#include "ps/types.hpp"

namespace dist::ps {

// Collective. Where a rank both works and serves, two of its threads communicate at once.
// options.servers is below the number of ranks, or both are 1. `start` has the task's outputs.
Result train(Comm& comm, Task task, const Options& options, const Hooks& hooks = {},
             const std::optional<Snapshot>& start = std::nullopt);

}  // namespace dist::ps
