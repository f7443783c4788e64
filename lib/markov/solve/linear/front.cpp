// Highway compiles this file once for each instruction set, and picks one at run time.
#include "markov/solve/linear/front.hpp"

#include <algorithm>
#include <tuple>

// A panel is one AVX2 vector of floats wide, so these would add to the build and not to the speed.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "markov/solve/linear/front.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dist::linear::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr std::int64_t panel = FrontShape::panel;
using Doubles = hn::CappedTag<double, panel>;

HWY_INLINE auto load_doubles(const double* from) { return hn::LoadU(Doubles(), from); }
HWY_INLINE auto load_doubles(const float* from) {
  return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), from));
}

// row[c] += the sum over j < panel of factors[j] * rows[j * stride + c], for c < count.
template <class Real>
HWY_INLINE void add_combination(Real* row, std::int64_t count, const Real* factors,
                                const Real* rows, std::int64_t stride) {
  const hn::CappedTag<Real, panel> d;
  const auto f0 = hn::Set(d, factors[0]), f1 = hn::Set(d, factors[1]), f2 = hn::Set(d, factors[2]),
             f3 = hn::Set(d, factors[3]), f4 = hn::Set(d, factors[4]), f5 = hn::Set(d, factors[5]),
             f6 = hn::Set(d, factors[6]), f7 = hn::Set(d, factors[7]);
  for (std::int64_t c = 0; c < count; c += hn::Lanes(d)) {
    const Real* from = rows + c;
    auto even = hn::MulAdd(f0, hn::LoadU(d, from), hn::LoadU(d, row + c));
    auto odd = hn::Mul(f1, hn::LoadU(d, from + stride));
    even = hn::MulAdd(f2, hn::LoadU(d, from + 2 * stride), even);
    odd = hn::MulAdd(f3, hn::LoadU(d, from + 3 * stride), odd);
    even = hn::MulAdd(f4, hn::LoadU(d, from + 4 * stride), even);
    odd = hn::MulAdd(f5, hn::LoadU(d, from + 5 * stride), odd);
    even = hn::MulAdd(f6, hn::LoadU(d, from + 6 * stride), even);
    odd = hn::MulAdd(f7, hn::LoadU(d, from + 7 * stride), odd);
    hn::StoreU(hn::Add(even, odd), d, row + c);
  }
}

template <class Real>
void factor_panel(FrontShape shape, std::int64_t first, Real* rows, Real* work,
                  double* inverse_pivots) {
  const hn::CappedTag<Real, panel> d;
  const std::int64_t stride = shape.stride(), width = stride - first;
  const std::int64_t count = std::min(panel, shape.pivots - first);
  // Row j of `work` is where pivot j passes its weight on to. Row j of `within` is where that
  // weight arrives in the panel's own columns, directly or through later pivots.
  Real* within = work + panel * width;
  std::fill_n(work, shape.panel_entries(first), Real{0});

  for (std::int64_t j = 0; j < count; ++j) {
    Real* row = rows + j * stride + first;
    Real* passed = work + j * width;
    if (j > 0) {
      add_combination(row, panel, row, within, panel);
      add_combination(row + panel, width - panel, row, work + panel, width);
    }
    // The pivot is summed in float64, so that the rounded row is still exactly stochastic.
    double pivot = 0;
    for (std::int64_t c = j + 1; c < panel; ++c) pivot += row[c];
    auto sums = hn::Zero(Doubles());
    for (std::int64_t c = panel; c < width; c += hn::Lanes(Doubles())) {
      sums = hn::Add(sums, load_doubles(row + c));
    }
    inverse_pivots[first + j] = 1 / (pivot + hn::GetLane(hn::SumOfLanes(Doubles(), sums)));

    const auto inverse = hn::Set(d, static_cast<Real>(inverse_pivots[first + j]));
    for (std::int64_t c = 0; c < width; c += hn::Lanes(d)) {
      const auto beyond = hn::Gt(hn::Iota(d, c), hn::Set(d, static_cast<Real>(j)));
      hn::StoreU(hn::IfThenElseZero(beyond, hn::Mul(hn::LoadU(d, row + c), inverse)), d,
                 passed + c);
    }
    for (std::int64_t earlier = 0; earlier <= j; ++earlier) {
      Real* arrives = within + earlier * panel;
      const auto share = hn::Set(d, earlier < j ? arrives[j] : Real{1});
      for (std::int64_t c = 0; c < panel; c += hn::Lanes(d)) {
        hn::StoreU(hn::MulAdd(share, hn::LoadU(d, passed + c), hn::LoadU(d, arrives + c)), d,
                   arrives + c);
      }
    }
  }
}

template <class Real>
void update_rows(FrontShape shape, std::int64_t first, Real* rows, std::int64_t count,
                 const Real* work) {
  const std::int64_t stride = shape.stride(), width = stride - first;
  Real within[panel * panel];  // a private copy stays in registers across the stores
  std::copy_n(work + panel * width, panel * panel, within);
  // Two loops, so that the second never waits for a store of the first.
  Real* const begin = rows + first;
  for (std::int64_t i = 0; i < count; ++i) {
    add_combination(begin + i * stride, panel, begin + i * stride, within, panel);
  }
  constexpr std::int64_t tile =
      1536 / sizeof(Real);  // so that its part of `work` stays in the cache
  for (std::int64_t c = panel; c < width; c += tile) {
    for (std::int64_t i = 0; i < count; ++i) {
      Real* row = begin + i * stride;
      add_combination(row + c, std::min(tile, width - c), row, work + c, width);
    }
  }
}

template <class Real>
void forward(FrontShape shape, const Real* lower, const double* inverse_pivots, double* x) {
  const Doubles d;
  for (std::int64_t k = 0; k < shape.pivots; lower += shape.size - ++k) {
    const auto solved = hn::Set(d, x[k] *= inverse_pivots[k]);
    for (std::int64_t i = k + 1; i < shape.size; i += hn::Lanes(d)) {
      hn::StoreU(hn::MulAdd(solved, load_doubles(lower + i - k - 1), hn::LoadU(d, x + i)), d,
                 x + i);
    }
  }
}

template <class Real>
void backward(FrontShape shape, const Real* upper, const double* inverse_pivots, double* x) {
  const Doubles d;
  upper += shape.factor_entries();
  for (std::int64_t k = shape.pivots - 1; k >= 0; --k) {
    upper -= shape.size - k - 1;
    auto sums = hn::Zero(d);
    for (std::int64_t i = k + 1; i < shape.size; i += hn::Lanes(d)) {
      sums = hn::MulAdd(load_doubles(upper + i - k - 1), hn::LoadU(d, x + i), sums);
    }
    x[k] += inverse_pivots[k] * hn::GetLane(hn::SumOfLanes(d, sums));
  }
}

void list_front_kernels(FrontKernels<float>& floats, FrontKernels<double>& doubles) {
  floats = {factor_panel<float>, update_rows<float>, forward<float>, backward<float>};
  doubles = {factor_panel<double>, update_rows<double>, forward<double>, backward<double>};
}

}  // namespace dist::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dist::linear {

HWY_EXPORT(list_front_kernels);

template <class Real>
const FrontKernels<Real>& front_kernels() {
  static const auto both = [] {
    std::tuple<FrontKernels<float>, FrontKernels<double>> best{};
    HWY_DYNAMIC_DISPATCH(list_front_kernels)(std::get<0>(best), std::get<1>(best));
    return best;
  }();
  return std::get<FrontKernels<Real>>(both);
}

template const FrontKernels<float>& front_kernels();
template const FrontKernels<double>& front_kernels();

}  // namespace dist::linear
#endif
