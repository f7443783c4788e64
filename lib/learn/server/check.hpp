#pragma once

#include "learn/server/types.hpp"

namespace dist::ps {

// Throws an InputError for anything in this rank's arguments that train() cannot take.
void check_arguments(int ranks, const Task& task, const Options& options,
                     const std::optional<Snapshot>& start);

}  // namespace dist::ps
