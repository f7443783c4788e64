#pragma once

#include <cstddef>
#include <span>

#include "learn/examples.hpp"

namespace dist::learn {

// Asks for the items that a row will need, of a table with `width` for each key. Rare keys miss the
// cache, and a row's loss takes too long for the processor to look past it.
template <class T>
[[gnu::always_inline]] inline void prefetch_row(std::span<const Entry> row, const T* table,
                                                std::size_t width) {
  for (const Entry entry : row) __builtin_prefetch(table + entry.key * width);
  asm volatile(
      "");  // g++ takes a function that only prefetches for one without effect, and drops it
}

// scores = row . weights, intercept included. `outputs` is a constant for all losses but softmax.
template <class T>
[[gnu::always_inline]] inline void score_row(std::span<const Entry> row, const T* weights,
                                             std::size_t outputs, double* scores) {
  if (outputs == 1) {
    // Two sums, because one would wait for each addition.
    double even = weights[0];
    double odd = 0;
    std::size_t i = 0;
    for (; i + 1 < row.size(); i += 2) {
      even += double{row[i].value} * weights[row[i].key];
      odd += double{row[i + 1].value} * weights[row[i + 1].key];
    }
    if (i < row.size()) even += double{row[i].value} * weights[row[i].key];
    *scores = even + odd;
    return;
  }
  for (std::size_t k = 0; k < outputs; ++k) scores[k] = weights[k];
  for (const auto [key, value] : row) {
    for (std::size_t k = 0; k < outputs; ++k)
      scores[k] += double{value} * weights[key * outputs + k];
  }
}

// sums += row * slopes, intercept included.
[[gnu::always_inline]] inline void add_row(std::span<const Entry> row,
                                           const double* __restrict slopes, std::size_t outputs,
                                           double* __restrict sums) {
  for (std::size_t k = 0; k < outputs; ++k) sums[k] += slopes[k];
  for (const auto [key, value] : row) {
    for (std::size_t k = 0; k < outputs; ++k) sums[key * outputs + k] += value * slopes[k];
  }
}

}  // namespace dist::learn
