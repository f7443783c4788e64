#pragma once

#include "learn/server/types.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

// Collective. Gives every worker an equal, random sample of the rows, unless each already has one.
// Returns whether rows moved. The examples have no dense_values any more.
bool redistribute_if_uneven(Comm& comm, Roles roles, learn::Examples& examples);

}  // namespace dist::ps
