#pragma once

#include "vi/iterate.hpp"

namespace dist::vi {

// Collective. The block's states, breadth first backwards from the cheapest ones (under the total
// criterion, from those that can stop). A sweep in this order meets a state after its likely
// successors, and states that follow each other in it seldom depend on each other.
//
// With `estimate_values`, the values are replaced by those of one such sweep from nothing.
Buffer<Index> order_states(Iterate& iterate, bool estimate_values);

}  // namespace dist::vi
