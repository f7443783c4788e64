#pragma once

#include <functional>

#include "markov/check/request.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::analysis {

// Solves the subject's model as vi::Solver does. It may take the model away, unless
// rereads_model().
using Optimizer = std::function<vi::Solution(const vi::Problem&, const vi::Options&,
                                             const vi::Hooks&, const vi::Snapshot&)>;

bool rereads_model(const Request& request);

// Refuses a request whose criterion does not suit the model's kind of time.
void check_time(double uniform_rate, const Request& request);

// Collective. Answers a checked request, in the model's own units. Under `average`, the bias is 0
// at the initial state if there is one.
vi::Solution solve(Comm& comm, const Subject& subject, const Optimizer& optimize,
                   const Request& request, const vi::Hooks& hooks = {}, vi::Snapshot start = {});

}  // namespace dist::analysis
