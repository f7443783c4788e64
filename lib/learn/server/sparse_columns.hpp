#pragma once

#include "learn/objectives/problem.hpp"

namespace dist::ps {

// By slot. The optimisers see (value - shift) * factor. Both are empty if no column changes.
struct SparseScalings {
  Buffer<double> shifts;
  Buffer<double> factors;
};

// Collective. Rows stay sparse: `centre` applies only to a column that every row has, and that lies
// far from 0. Every row counts alike, whatever its weight. Standardising gives a constant column
// the factor 0. The problem's moments must be those of the examples, and are then out of date.
SparseScalings prepare_sparse_columns(const learn::Problem& problem, learn::Examples& examples,
                                      learn::Ranks& ranks, bool centre, bool standardize);

}  // namespace dist::ps
