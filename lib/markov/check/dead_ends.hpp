#pragma once

#include "markov/check/request.hpp"

namespace dist::markov {

// Under the total criterion, a dead end is a state from which every policy may lose for ever.
struct DeadEnds {
  std::vector<Index> states;  // of the block
  Model rest;                 // in which they are terminal, and no row leads to one
};

// Collective. Empty if there are none, or if the request's initial state is one.
std::optional<DeadEnds> find_dead_ends(Comm& comm, const Subject& subject, const Request& request,
                                       const Hooks& hooks);

}  // namespace dist::markov
