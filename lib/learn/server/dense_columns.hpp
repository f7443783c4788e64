#pragma once

#include <vector>

#include "learn/data/examples.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

// The optimisers see (value - shift) * factor, and a missing value is first replaced by the mean.
struct ColumnScaling {
  double mean = 0;
  double shift = 0;
  double factor = 1;
};

// What gives a column the variance 1; or 0 for a constant, even if a rounding error varies its last
// bit, as in 0.1 + 0.2 beside 0.3.
double standard_factor(double mean, double deviation);

// Collective. Fills in, centres and scales a table's numeric columns, and frees
// dense_values. Every row counts alike, whatever its weight. Standardising gives
// a constant column the factor 0.
std::vector<ColumnScaling> prepare_dense_columns(Comm& comm, learn::Examples& examples, bool centre,
                                                 bool standardize);

}  // namespace dist::ps
