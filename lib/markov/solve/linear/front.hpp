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
  // The multiplications to eliminate its pivots.
  double work() const {
    const auto all = static_cast<double>(size), rest = static_cast<double>(size - pivots);
    return (all * all * all - rest * rest * rest) / 3;
  }
  // The same for one panel, in visits of a state, the unit of Group::allow_stop().
  std::int64_t visits_a_panel() const { return 1 + size * size / 64; }
  // What factor_panel() leaves for the later rows.
  std::int64_t panel_entries(std::int64_t first) const {
    return panel * (panel + stride() - first);
  }
};

template <class Real>
struct FrontKernels {
  // Eliminates the pivots from `first` to the end of its panel from each other's rows, which start
  // at `rows`. It leaves shape.panel_entries(first) in `work`.
  void (*factor_panel)(FrontShape shape, std::int64_t first, Real* rows, Real* work,
                       double* inverse_pivots);
  // Eliminates them from `count` later rows. Once all are done, those are the Schur complement.
  void (*update_rows)(FrontShape shape, std::int64_t first, Real* rows, std::int64_t count,
                      const Real* work);
  // The two triangular solves, in place. x has one entry for each row of the front, and then zeros.
  void (*forward)(FrontShape shape, const Real* lower, const double* inverse_pivots, double* x);
  void (*backward)(FrontShape shape, const Real* upper, const double* inverse_pivots, double* x);
};

// For float and double.
template <class Real>
const FrontKernels<Real>& front_kernels();

}  // namespace dist::linear
