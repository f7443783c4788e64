#pragma once

#include "markov/check/request.hpp"

namespace dist::markov {

// Collective. The best probability of reaching the request's goal. The tolerance is absolute, and
// also relative to the value of the initial state if there is one. A stop that `hooks` demands
// throws AgreedStop, since there is nothing to resume from.
Solution solve_reach(Comm& comm, const Model& model, const Request& request, const Hooks& hooks,
                     Unfinished earlier = {});

}  // namespace dist::markov
