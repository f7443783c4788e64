// Highway compiles this file once for each instruction set, and picks one at run time.
#include "markov/solve/bellman/expectation.hpp"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "markov/solve/bellman/expectation.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dist::markov::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// out = factor * in, where the rows of both have `inner` items, and that is at least a vector. A
// vector that would pass a row's end overlaps the one before it.
template <class D, class T>
void mix_by_vectors(D d, const Kronecker::Factor& factor, const T* in, std::size_t inner, T* out) {
  const std::size_t lanes = hn::Lanes(d), last = inner - lanes;
  for (Index row = 0; row < factor.rows(); ++row, out += inner) {
    const Indices entries = factor.entries_of(row);
    for (std::size_t a = 0; a < inner; a += 4 * lanes) {
      const std::size_t at0 = std::min(a, last), at1 = std::min(a + lanes, last),
                        at2 = std::min(a + 2 * lanes, last), at3 = std::min(a + 3 * lanes, last);
      auto sum0 = hn::Zero(d), sum1 = sum0, sum2 = sum0, sum3 = sum0;
      for (const Index k : entries) {
        const auto chance = hn::Set(d, static_cast<T>(factor.probability[k]));
        const T* from = in + factor.column[k] * inner;
        sum0 = hn::MulAdd(chance, hn::LoadU(d, from + at0), sum0);
        sum1 = hn::MulAdd(chance, hn::LoadU(d, from + at1), sum1);
        sum2 = hn::MulAdd(chance, hn::LoadU(d, from + at2), sum2);
        sum3 = hn::MulAdd(chance, hn::LoadU(d, from + at3), sum3);
      }
      hn::StoreU(sum0, d, out + at0);
      hn::StoreU(sum1, d, out + at1);
      hn::StoreU(sum2, d, out + at2);
      hn::StoreU(sum3, d, out + at3);
    }
  }
}

template <class T>
void mix(const Kronecker::Factor& factor, const T* in, std::size_t inner, T* out) {
  const hn::ScalableTag<T> wide;
  const hn::CappedTag<T, 16 / sizeof(T)> narrow;
  if (inner >= hn::Lanes(wide)) return mix_by_vectors(wide, factor, in, inner, out);
  if (inner >= hn::Lanes(narrow)) return mix_by_vectors(narrow, factor, in, inner, out);
  for (Index row = 0; row < factor.rows(); ++row) {
    for (std::size_t at = 0; at < inner; ++at) {
      T sum = 0;
      for (const Index k : factor.entries_of(row))
        sum += static_cast<T>(factor.probability[k]) * in[factor.column[k] * inner + at];
      *out++ = sum;
    }
  }
}

void mix_floats(const Kronecker::Factor& factor, const float* in, std::size_t inner, float* out) {
  mix(factor, in, inner, out);
}
void mix_doubles(const Kronecker::Factor& factor, const double* in, std::size_t inner,
                 double* out) {
  mix(factor, in, inner, out);
}

}  // namespace dist::markov::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dist::markov {

HWY_EXPORT(mix_floats);
HWY_EXPORT(mix_doubles);

namespace {

template <class T>
void transpose_by_tiles(const T* in, std::size_t rows, std::size_t columns, T* out) {
  constexpr std::size_t tile = 128;
  for (std::size_t top = 0; top < rows; top += tile) {
    const std::size_t bottom = std::min(top + tile, rows);
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t row = top; row < bottom; ++row)
        out[column * rows + row] = in[row * columns + column];
    }
  }
}

}  // namespace

// The values are a tensor with an axis for each factor. A factor acts on the first axis, so that it
// works on long runs, and that axis then becomes the last.
template <class T>
std::span<const T> Expectation<T>::of(std::span<const T> values) {
  if (shock_.rows() == 0) return {};
  for (std::size_t i = 0;; ++i) {
    const Kronecker::Factor& factor = shock_.factors()[i];
    const std::size_t inner = values.size() / factor.width;
    const bool is_last = i == shock_.last_mixing();
    if (i > 0 || is_last || !factor.is_identity()) {
      mixed_.resize(factor.rows() * inner);
      if constexpr (std::is_same_v<T, float>) {
        HWY_DYNAMIC_DISPATCH(mix_floats)(factor, values.data(), inner, mixed_.data());
      } else {
        HWY_DYNAMIC_DISPATCH(mix_doubles)(factor, values.data(), inner, mixed_.data());
      }
      values = mixed_;
    }
    if (is_last) return values;
    rotated_.resize(values.size());
    transpose_by_tiles(values.data(), factor.rows(), inner, rotated_.data());
    values = rotated_;
  }
}

template class Expectation<float>;
template class Expectation<double>;

}  // namespace dist::markov
#endif
