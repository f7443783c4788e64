#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>

#include "parallel/comm/comm.hpp"

namespace dist {

// An operator is any associative function of (lower ranks' value, higher ranks' value). One that
// also commutes may say so, as these do, which opens more algorithms to it.
struct Sum {
  static constexpr bool commutative = true;
  template <class T>
  T operator()(T left, T right) const {
    return left + right;
  }
};

struct Prod {
  static constexpr bool commutative = true;
  template <class T>
  T operator()(T left, T right) const {
    return left * right;
  }
};

// Min and Max keep a NaN, so that a divergence on one rank is seen by all.
struct Min {
  static constexpr bool commutative = true;
  template <class T>
  T operator()(T left, T right) const {
    return right < left || right != right ? right : left;  // NOLINT(misc-redundant-expression)
  }
};

struct Max {
  static constexpr bool commutative = true;
  template <class T>
  T operator()(T left, T right) const {
    return left < right || right != right ? right : left;  // NOLINT(misc-redundant-expression)
  }
};

// An operator on arrays, with its type erased so that each algorithm is compiled once.
struct Reduction {
  using Kernel = void(const void* op, const std::byte* left, const std::byte* right, std::byte* out,
                      std::size_t count);

  // out = left op right, item by item. `out` may be `left` or `right`.
  void fold(ConstBytes left, ConstBytes right, Bytes out) const {
    kernel(op, left.data(), right.data(), out.data(), out.size() / item_size);
  }

  Kernel* kernel;
  const void* op;
  std::size_t item_size;
  bool commutative;
};

namespace detail {

// The number of choices if T is none of them.
template <class T, class... Choices>
constexpr std::size_t index_among() {
  std::size_t index = 0;
  static_cast<void>(((std::same_as<T, Choices> || (++index, false)) || ...));
  return index;
}

// In the widest vectors that this processor has, by the type and the operator as reduction_of
// lists them. Integers wrap.
using Kernels = std::array<Reduction::Kernel*, 4>;
using KernelTable = std::array<Kernels, 4>;
const KernelTable& vector_kernels();

// Items are copied in and out, because the algorithms' buffers are not aligned for every T.
template <class T, class Op>
void plain_kernel(const void* op, const std::byte* left, const std::byte* right, std::byte* out,
                  std::size_t count) {
  const auto load = [](const std::byte* from) {
    std::array<std::byte, sizeof(T)> raw;
    std::memcpy(raw.data(), from, sizeof(T));
    return std::bit_cast<T>(raw);
  };
  for (std::size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    const T result = (*static_cast<const Op*>(op))(load(left + at), load(right + at));
    std::memcpy(out + at, &result, sizeof(T));
  }
}

}  // namespace detail

// `op` must outlive the result.
template <Sendable T, class Op>
Reduction reduction_of(const Op& op) {
  constexpr bool commutative = requires { requires Op::commutative; };
  constexpr std::size_t row = detail::index_among<T, float, double, std::int32_t, std::int64_t>();
  constexpr std::size_t column = detail::index_among<Op, Sum, Prod, Min, Max>();
  if constexpr (row < detail::KernelTable().size() && column < detail::Kernels().size()) {
    return {detail::vector_kernels()[row][column], &op, sizeof(T), commutative};
  } else {
    return {detail::plain_kernel<T, Op>, &op, sizeof(T), commutative};
  }
}

}  // namespace dist
