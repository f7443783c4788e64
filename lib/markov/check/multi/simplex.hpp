#pragma once

#include <vector>

#include "markov/logic/exact.hpp"

namespace dist::markov::multi {

struct BestMixture {
  mpq_class excess;
  std::vector<mpq_class> shares;  // for each column; they sum to 1
  // For each row. Weighted by them, the directions sum to 1, and no column to less than `excess`.
  std::vector<mpq_class> prices;
};

// The least excess such that some mixture of the columns is at most excess * direction in each row.
// No direction is negative, one is positive, and some mixture is at most 0 in the others' rows.
BestMixture best_mixture(const std::vector<std::vector<mpq_class>>& rows,
                         const std::vector<mpq_class>& directions);

}  // namespace dist::markov::multi
