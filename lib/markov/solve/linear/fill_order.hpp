#pragma once

#include "markov/solve/linear/system.hpp"

namespace dist::linear {

// The rows of a whole system, in an order whose elimination fills in little: COLAMD (Davis and
// others, 2004). It suits chains in which many states lead to the same few, and which have neither
// a narrow band nor small separators. A strongly connected component comes before those that it
// leads to, so an acyclic graph does not fill in at all.
Scratch<Index> fill_order(const System& system);

}  // namespace dist::linear
