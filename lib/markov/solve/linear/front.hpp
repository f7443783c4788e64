#pragma once

#include <cstdint>

namespace dist::linear {

// The dense kernels of the multifrontal method, in the widest vectors that the processor has.
//
// A front holds the weights among `size` rows of a System, row by row, and each row's leak in
// column `size`. Its diagonal is never read. Its first `pivots` rows are the ones to eliminate.
struct FrontShape {
  // Pivots are eliminated this many at a time, and every array needs this much room after its end.
  static constexpr std::int64_t panel = 8;

  std::int64_t size = 0;
  std::int64_t pivots = 0;

  std::int64_t stride() const { return (size + panel) / panel * panel; }
  // Of each factor: for each pivot in turn, its column or its row beyond the diagonal.
  std::int64_t factor_entries() const { return pivots * (2 * size - pivots - 1) / 2; }
};

template <class Real>
struct FrontKernels {
  // Eliminates the pivots from `first` to the end of its panel. `work` has room for a panel of
  // rows. Once all are done, the rest of the front is the Schur complement.
  void (*eliminate_panel)(FrontShape shape, std::int64_t first, Real* front, Real* work,
                          double* inverse_pivots);
  // The two triangular solves, in place. x has one entry for each row of the front, and then zeros.
  void (*forward)(FrontShape shape, const Real* lower, const double* inverse_pivots, double* x);
  void (*backward)(FrontShape shape, const Real* upper, const double* inverse_pivots, double* x);
};

// For float and double.
template <class Real>
const FrontKernels<Real>& front_kernels();

}  // namespace dist::linear
