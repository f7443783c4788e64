#pragma once

#include <optional>

#include "learn/server/pieces.hpp"
#include "learn/server/types.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

// Collective. It touches no file and no global state. Bad arguments, a lack of memory and an
// exception from a hook throw the same AgreedError on every rank.
//
// Where a rank both works and serves, two of its threads communicate at once. Each rank gets a
// piece of the model; gather_model() joins them.
Result train(Comm& comm, Task task, const Options& options, const Hooks& hooks = {},
             const std::optional<Snapshot>& start = std::nullopt);

}  // namespace dist::ps
