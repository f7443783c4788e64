#pragma once

// The options that the user adds to a script through slurm.extra.

#include <string>
#include <vector>

#include "runner/launch/slurm_options.hpp"

namespace dist::batch {

// Refuses, through the schema, what a script could not honour, or what would contradict its own
// lines. In the result, each item of `extra` is one option with no quotes, and a time limit among
// them has moved to `time`.
launch::SlurmOptions checked_options(const config::Schema& schema, launch::SlurmOptions options);

// The #SBATCH line of an option.
std::string directive(const std::string& option);

}  // namespace dist::batch
