// Highway compiles this file once for each instruction set, and picks one at run time.
#include "parallel/collective/ops.hpp"

#include <type_traits>

// These two would add to the build and not to the speed.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "parallel/collective/ops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dist::detail::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// The same choices as the operators in ops.hpp make, for NaNs and signed zeros too.
template <class Op, class V>
HWY_INLINE V apply(V left, V right) {
  if constexpr (std::is_same_v<Op, Sum>) {
    return hn::Add(left, right);
  } else if constexpr (std::is_same_v<Op, Prod>) {
    return hn::Mul(left, right);
  } else {
    const auto better = std::is_same_v<Op, Min> ? hn::Lt(right, left) : hn::Lt(left, right);
    return hn::IfThenElse(hn::Eq(right, right), hn::IfThenElse(better, right, left), right);
  }
}

// Folds whole vectors from item `at` on, and returns where it stopped.
template <class Op, class D, class T>
HWY_INLINE std::size_t fold_vectors(D d, const T* left, const T* right, T* out, std::size_t at,
                                    std::size_t count) {
  for (; at + hn::Lanes(d) <= count; at += hn::Lanes(d)) {
    hn::StoreU(apply<Op>(hn::LoadU(d, left + at), hn::LoadU(d, right + at)), d, out + at);
  }
  return at;
}

template <class T, class Op>
void fold(const void* /*op*/, const std::byte* left, const std::byte* right, std::byte* out,
          std::size_t count) {
  // Unsigned lanes wrap where signed ones would overflow.
  constexpr bool wraps =
      std::is_integral_v<T> && (std::is_same_v<Op, Sum> || std::is_same_v<Op, Prod>);
  using Lane = std::conditional_t<wraps, hwy::MakeUnsigned<T>, T>;
  const auto* a = reinterpret_cast<const Lane*>(left);
  const auto* b = reinterpret_cast<const Lane*>(right);
  auto* c = reinterpret_cast<Lane*>(out);
  const std::size_t done = fold_vectors<Op>(hn::ScalableTag<Lane>(), a, b, c, 0, count);
  fold_vectors<Op>(hn::CappedTag<Lane, 1>(), a, b, c, done, count);
}

template <class T>
Kernels kernels_for() {
  return {fold<T, Sum>, fold<T, Prod>, fold<T, Min>, fold<T, Max>};
}

void list_kernels(KernelTable& table) {
  table = {kernels_for<float>(), kernels_for<double>(), kernels_for<std::int32_t>(),
           kernels_for<std::int64_t>()};
}

}  // namespace dist::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dist::detail {

HWY_EXPORT(list_kernels);

const KernelTable& vector_kernels() {
  static const KernelTable table = [] {
    KernelTable best{};
    HWY_DYNAMIC_DISPATCH(list_kernels)(best);
    return best;
  }();
  return table;
}

}  // namespace dist::detail
#endif
