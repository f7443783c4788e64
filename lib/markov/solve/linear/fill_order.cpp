#include "markov/solve/linear/fill_order.hpp"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>

#include "markov/graph/strong_components.hpp"

namespace dist::linear {

Scratch<Index> fill_order(const System& system) {
  const Index rows = system.rows();
  // The transpose, with its diagonal. Only the pattern is read, and it need not be sorted.
  Eigen::SparseMatrix<float, Eigen::ColMajor, Index> pattern(rows, rows);
  pattern.resizeNonZeros(system.entries() + rows);
  Index entries = 0;
  for (Index row = 0; row < rows; ++row) {
    pattern.innerIndexPtr()[entries++] = row;
    for (const Index k : system.entries_of(row))
      pattern.innerIndexPtr()[entries++] = system.column[k];
    pattern.outerIndexPtr()[row + 1] = entries;
  }
  Eigen::COLAMDOrdering<Index>::PermutationType places;
  Eigen::COLAMDOrdering<Index>()(pattern, places);
  Scratch<Index> order(rows);
  for (Index row = 0; row < rows; ++row) order[places.indices()[row]] = row;

  const markov::StrongComponents parts = markov::strong_components(rows, [&](Index row) {
    return std::span(system.column).subspan(system.first_entry[row], system.entries_of(row).size());
  });
  if (parts.count() > 1)
    std::ranges::stable_sort(order, std::greater{},
                             [&](Index row) { return parts.component[row]; });
  return order;
}

}  // namespace dist::linear
