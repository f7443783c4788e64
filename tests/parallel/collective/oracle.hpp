#pragma once

#include <fmt/core.h>

#include <array>
#include <vector>

#include "base/random.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/comm/library.hpp"
#include "support/groups.hpp"

// None, fewer than the ranks, and enough to leave a remainder.
inline constexpr std::array<std::size_t, 4> short_lengths{0, 1, 5, 101};

inline std::vector<dist::Affine> maps_of(int rank, std::size_t length) {
  dist::Random random(rank);
  std::vector<dist::Affine> maps(length);
  for (dist::Affine& map : maps) map = {random() | 1, random()};
  return maps;
}

// `initial`, then the inputs of ranks 0, ..., ranks - 1, folded from the left item by item.
template <class T, class Op>
std::vector<T> serial_fold(std::vector<T> (*input)(int, std::size_t), int ranks, std::size_t length,
                           Op op, T initial = {}) {
  std::vector<T> result(length, initial);
  for (int rank = 0; rank < ranks; ++rank) {
    const std::vector<T> items = input(rank, length);
    for (std::size_t i = 0; i < length; ++i) result[i] = op(result[i], items[i]);
  }
  return result;
}

inline std::string label(auto algorithm, std::size_t length) {
  return fmt::format("algorithm {}, length {}", static_cast<int>(algorithm), length);
}
