#pragma once

#include "comm/comm.hpp"
#include "ps/types.hpp"

namespace dist::ps {

// Collective. Deals the rows out to the workers like cards, unless each already has a fair sample.
// Returns whether it did.
bool deal_if_uneven(Comm& comm, Roles roles, learn::Examples& examples);

}  // namespace dist::ps
