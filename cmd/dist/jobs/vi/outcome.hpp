#pragma once

#include <string>
#include <vector>

#include "jobs/job.hpp"
#include "markov/check/request.hpp"
#include "markov/service/instance.hpp"

namespace dist::jobs {

// Collective. What the user is told; `files` are the solution's, and unset if there is none.
Outcome describe_solution(Comm& comm, const problem::Instance& instance,
                          const analysis::Request& request, const vi::Solution& solution,
                          const std::optional<std::vector<std::string>>& files);

}  // namespace dist::jobs
