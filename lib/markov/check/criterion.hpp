#pragma once

#include <functional>

#include "markov/check/request.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::markov {

// Solves the subject's model as Solver does. It may take the model away, unless
// rereads_model().
using Optimizer =
    std::function<Solution(const Problem&, const Options&, const Hooks&, const Snapshot&)>;

bool rereads_model(const Request& request);

// Refuses a request whose criterion does not suit the model's kind of time.
void check_time(double uniform_rate, const Request& request);

// Collective. Answers a checked request, in the model's own units. Under `average`, the bias is 0
// at the initial state if there is one.
Solution solve_criterion(Comm& comm, const Subject& subject, const Optimizer& optimize,
                         const Request& request, const Hooks& hooks = {}, Snapshot start = {});

}  // namespace dist::markov
