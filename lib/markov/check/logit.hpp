#pragma once

#include "markov/check/request.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::analysis {

// Collective. Solves V = temperature * log sum exp(Q / temperature), or its mirror image for costs.
// The policy is each state's likeliest action.
vi::Solution solve_logit(Comm& comm, const Subject& subject, const Request& request,
                         const vi::Hooks& hooks, const vi::Snapshot& start);

}  // namespace dist::analysis
