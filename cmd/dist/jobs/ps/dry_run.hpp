#pragma once

#include "learn/service/settings.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::jobs {

// Collective. Checks the input and keeps no rows. Says what a run on `ranks` ranks would do.
std::string plan_training(Comm& comm, const problem::Training& training, int ranks);

}  // namespace dist::jobs
