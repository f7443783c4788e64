#pragma once

#include <memory>

#include "markov/solve/linear/preconditioner.hpp"
#include "markov/solve/linear/system.hpp"

namespace dist::linear {

// Sparse LU factors of a whole system on one rank, in the order of its rows. An M-matrix needs no
// pivoting. Each pivot is a sum of the row's leak and its remaining weights, with no subtraction
// (Grassmann, Taksar and Heyman, 1985), so it is accurate however slowly the chain mixes.
//
// Returns null as soon as it is clear that factoring takes more than `work_per_entry` operations
// for each entry and row. Chains, rings, narrow bands and acyclic graphs take few.
std::unique_ptr<Preconditioner> try_elimination(const System& system, double work_per_entry);

// Replaces the row vector b by the x with x A = b, by the same factors. If b is not negative, this
// makes no subtraction either. Returns false, with b as it was, if factoring takes too much work.
bool try_transposed_solve(const System& system, std::span<double> b, double work_per_entry);

}  // namespace dist::linear
