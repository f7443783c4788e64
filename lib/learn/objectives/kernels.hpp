#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "learn/data/examples.hpp"

namespace dist::learn {

// Calls use(outputs) with a compile-time constant if there is one output, the common case.
template <class Use>
void with_outputs(std::size_t outputs, Use use) {
  if (outputs == 1) return use(std::integral_constant<std::size_t, 1>{});
  use(outputs);
}

// Calls use(values_of), where values_of(row)(k) is the value of that row's entry k with all its
// digits. What Examples::value() decides for each entry is decided once here.
template <class Use>
void with_values(const Examples& examples, Use use) {
  if (examples.residues.empty()) {
    use([&](std::int64_t row) {
      return
          [entries = examples.row(row).data()](std::size_t k) { return double{entries[k].value}; };
    });
  } else if (examples.outside_values.empty()) {
    use([&](std::int64_t row) {
      return [entries = examples.row(row).data(),
              residues = examples.residues.data() + examples.starts[row]](std::size_t k) {
        return with_residue(entries[k].value, residues[k]);
      };
    });
  } else {
    use([&](std::int64_t row) {
      return [&examples, first = examples.starts[row]](std::size_t k) {
        return examples.value(first + k);
      };
    });
  }
}

// A rare key misses the cache, and a row's loss takes too long for the processor to look past it.
// So while a kernel reads entry i of a row, it prefetches for the key of entry i of `ahead`.
inline const Entry* entries_ahead(const Examples& examples, std::int64_t row, std::int64_t next) {
  constexpr std::int64_t distance = 64;
  const std::int64_t first =
      next == row + 1 ? examples.starts[row] + distance : examples.starts[next];
  const bool fits = first + std::ssize(examples.row(row)) <= std::ssize(examples.entries);
  return examples.entries.data() + (fits ? first : examples.starts[row]);
}

// The next two take values(k), the value of entry k, and `cells` with 2 * outputs numbers for each
// key: its weights, and then its sums for the gradient. Side by side, they cost one cache miss. The
// intercept is key 0.

// scores = row . weights
[[gnu::always_inline]] inline void score_row(std::span<const Entry> row, const auto& values,
                                             const Entry* ahead, const double* cells,
                                             std::size_t outputs, double* __restrict scores) {
  if (outputs == 1) {
    const auto term = [&](std::size_t i) {
      __builtin_prefetch(cells + std::size_t{2} * ahead[i].key);
      return values(i) * cells[std::size_t{2} * row[i].key];
    };
    // Two sums, because one would wait for each addition.
    double even = cells[0];
    double odd = 0;
    std::size_t i = 0;
    for (; i + 1 < row.size(); i += 2) {
      even += term(i);
      odd += term(i + 1);
    }
    if (i < row.size()) even += term(i);
    *scores = even + odd;
    return;
  }
  for (std::size_t k = 0; k < outputs; ++k) scores[k] = cells[k];
  for (std::size_t i = 0; i < row.size(); ++i) {
    __builtin_prefetch(cells + 2 * outputs * ahead[i].key);
    const Key key = row[i].key;
    const double value = values(i);
    for (std::size_t k = 0; k < outputs; ++k) scores[k] += value * cells[2 * outputs * key + k];
  }
}

// The same in extended precision, for terms that cancel.
inline void score_row_precisely(std::span<const Entry> row, const auto& values, const double* cells,
                                std::size_t outputs, double* scores) {
  for (std::size_t k = 0; k < outputs; ++k) {
    long double score = cells[k];
    for (std::size_t i = 0; i < row.size(); ++i) {
      score += static_cast<long double>(values(i)) * cells[2 * outputs * row[i].key + k];
    }
    scores[k] = static_cast<double>(score);
  }
}

// sums += row * slopes
[[gnu::always_inline]] inline void add_row(std::span<const Entry> row, const auto& values,
                                           const double* __restrict slopes, std::size_t outputs,
                                           double* __restrict cells) {
  double* const sums = cells + outputs;
  for (std::size_t k = 0; k < outputs; ++k) sums[k] += slopes[k];
  const std::size_t size = row.size();
#pragma GCC unroll 2
  for (std::size_t i = 0; i < size; ++i) {
    const Key key = row[i].key;
    const double value = values(i);
    for (std::size_t k = 0; k < outputs; ++k) sums[2 * outputs * key + k] += value * slopes[k];
  }
}

}  // namespace dist::learn
