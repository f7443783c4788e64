#pragma once

// The clusters, other than that of this host, that sbatch may send a script to.

#include <set>
#include <string>
#include <vector>

#include "runner/record/value.hpp"

namespace dist::batch {

using Clusters = std::set<std::string>;

// Those that these sbatch options name, and those of the environment.
Clusters clusters_asked_for(const std::vector<std::string>& options);

// Those of the scripts written for a folder, whose slurm.json is `submission`.
Clusters clusters_of_scripts(const std::string& folder, const record::Value& submission);

}  // namespace dist::batch
