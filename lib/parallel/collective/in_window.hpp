#pragma once

// Collectives through the shared memory of a node. All ranks meet in each of them.

#include "parallel/collective/detail/workspace.hpp"

namespace dist::detail {

// Collective at its first call, which finds the nodes and opens this node's window.
Levels& levels_of(Comm& comm);

void broadcast_in_window(Comm& node, Window& window, Bytes data, int root);
// `mine` may be this rank's block of `all`.
void allgather_in_window(Comm& node, Window& window, ConstBytes mine, Bytes all);

}  // namespace dist::detail
