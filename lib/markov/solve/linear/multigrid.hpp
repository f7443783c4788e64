#pragma once

#include <memory>

#include "markov/solve/linear/preconditioner.hpp"
#include "markov/solve/linear/system.hpp"
#include "markov/solve/linear/thresholds.hpp"

namespace dist::linear {

// Clusters within clusters need every level weighted by its occupation, and no aggregate across a
// one-way shortcut. On a grid with drift, that weighting does harm.
enum class Coarsening { for_grids, for_clusters };

// Collective. Aggregation multigrid (after Notay, 2010). A level makes a forward Gauss-Seidel
// sweep, takes a correction from the next coarser system, and sweeps backward. Where the work
// allows, it visits that system twice (a W-cycle). The coarse levels carry corrections between
// weakly linked sets of states, and between the ranks' blocks.
std::unique_ptr<Preconditioner> make_multigrid(Group& group, System system,
                                               const Thresholds& thresholds, Coarsening how);

}  // namespace dist::linear
