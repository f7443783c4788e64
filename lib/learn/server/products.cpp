// Highway compiles this file once for each instruction set, and picks one at run time.
#include "learn/server/products.hpp"

// A tile is two AVX2 vectors wide, so these would add to the build and not to the speed.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learn/server/products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dist::ps::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// The sums of four rows by two vectors stay in registers.
void add_tiles(const double* begin, const double* end, std::int64_t width, double* sums) {
  const hn::CappedTag<double, product_tile / 2> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  for (std::int64_t i = 0; i < width; i += 4) {
    for (std::int64_t j = i - i % product_tile; j < width; j += 2 * lanes) {
      auto a0 = hn::Zero(d), a1 = a0, a2 = a0, a3 = a0, b0 = a0, b1 = a0, b2 = a0, b3 = a0;
      for (const double* row = begin; row < end; row += width) {
        const auto a = hn::LoadU(d, row + j);
        const auto b = hn::LoadU(d, row + j + lanes);
        a0 = hn::MulAdd(hn::Set(d, row[i]), a, a0);
        b0 = hn::MulAdd(hn::Set(d, row[i]), b, b0);
        a1 = hn::MulAdd(hn::Set(d, row[i + 1]), a, a1);
        b1 = hn::MulAdd(hn::Set(d, row[i + 1]), b, b1);
        a2 = hn::MulAdd(hn::Set(d, row[i + 2]), a, a2);
        b2 = hn::MulAdd(hn::Set(d, row[i + 2]), b, b2);
        a3 = hn::MulAdd(hn::Set(d, row[i + 3]), a, a3);
        b3 = hn::MulAdd(hn::Set(d, row[i + 3]), b, b3);
      }
      double* to = sums + i * width + j;
      const auto add_row = [&](auto left, auto right) HWY_ATTR {
        hn::StoreU(hn::Add(hn::LoadU(d, to), left), d, to);
        hn::StoreU(hn::Add(hn::LoadU(d, to + lanes), right), d, to + lanes);
        to += width;
      };
      add_row(a0, b0);
      add_row(a1, b1);
      add_row(a2, b2);
      add_row(a3, b3);
    }
  }
}

}  // namespace dist::ps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dist::ps {

HWY_EXPORT(add_tiles);

void add_outer_products(std::span<const double> rows, std::int64_t width, std::span<double> sums) {
  HWY_DYNAMIC_DISPATCH(add_tiles)(rows.data(), rows.data() + rows.size(), width, sums.data());
}

}  // namespace dist::ps
#endif
