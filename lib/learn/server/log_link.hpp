#pragma once

#include "learn/server/types.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

// Collective. Under a log link, a row with an offset is the same as one with another target and
// weight, so the optimisers need know no offsets. This rewrites the rows so, and returns what must
// be added to the intercept that they then give. The row weights have a mean of 1, and keep it.
double absorb_offsets(Comm& comm, const learn::Loss& loss, learn::Examples& examples);

// Collective. Refuses targets for which a loss with a log link has no optimum. Returns the loss's
// largest curvature, or where that has no bound, its mean over the rows were they fitted exactly.
double typical_curvature(Comm& comm, const learn::Loss& loss, const learn::Examples& examples);

}  // namespace dist::ps
