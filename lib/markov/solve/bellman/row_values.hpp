#pragma once

// The values cost + discount * P V of a block's rows, for each way in which rows are stored. The
// raw pointers stay in registers across a backup's stores.

#include <utility>

#include "markov/model/block.hpp"

namespace dist::markov {

// The best of a state's rows so far, and the value of the second best.
struct BestRow {
  double best = infinity;
  double second = infinity;
  Index row = 0;

  void consider(Index candidate, double value) {
    second = std::min(second, std::max(best, value));
    Index if_better = -static_cast<Index>(value < best);
    asm("" : "+r"(if_better));  // or g++ makes a branch of it, which no processor can predict
    row += (candidate - row) & if_better;
    best = std::min(best, value);
  }
};

// Rows with transitions of their own.
//
// Scattered reads of the values keep the processor from running ahead on the rows by itself.
// Prefetching the rows halves the time of a backup on a random model. The gathers of AVX-512 make
// it 1.6 to 4 times slower than these scalar loads.
template <bool long_rows>
struct OwnRows {
  static constexpr bool is_worth_screening = true;
  static constexpr Index listed_ahead = 12, rows_ahead = 6;
  static constexpr std::int64_t transitions_ahead = 256;

  const Index* first_transition;
  const Index* next_slot;
  const double* probability;
  const double* cost;
  const double* values;
  double discount;
  Index rows;
  bool prefetch_values;

  [[gnu::always_inline]] double expected(std::int64_t row) const {
    std::int64_t k = first_transition[row];
    const std::int64_t end = first_transition[row + 1];
    if constexpr (long_rows) {
      // Fewer instructions and a shorter chain of additions, for two more branches a row.
      const auto two_terms = [&](std::int64_t at) {
        return Pair{probability[at], probability[at + 1]} *
               Pair{values[next_slot[at]], values[next_slot[at + 1]]};
      };
      Pair sums{0, 0};
      for (; k + 4 <= end; k += 4) sums += two_terms(k) + two_terms(k + 2);
      if (k + 2 <= end) sums += two_terms(std::exchange(k, k + 2));
      return sums[0] + sums[1] + (k < end ? probability[k] * values[next_slot[k]] : 0.0);
    } else {
      double sum = 0;
      for (; k < end; ++k) sum += probability[k] * values[next_slot[k]];
      return sum;
    }
  }
  [[gnu::always_inline]] double value(std::int64_t row) const { return cost[row] + future(row); }
  [[gnu::always_inline]] double future(std::int64_t row) const { return discount * expected(row); }

  // Of the first row of a list, which has `left` entries.
  [[gnu::always_inline]] double value_of_listed(const Index* list, std::int64_t left) const {
    if (left > 2 * listed_ahead) {
      __builtin_prefetch(first_transition + list[2 * listed_ahead]);
      __builtin_prefetch(cost + list[listed_ahead]);
      prefetch_row(list[listed_ahead]);
      if (prefetch_values) prefetch_values_of(list[listed_ahead / 2]);
    }
    return value(*list);
  }

  [[gnu::always_inline]] BestRow best_of(Indices candidates) const {
    BestRow found{.row = candidates.first};
    if (!long_rows) prefetch_transitions(first_transition[found.row] + transitions_ahead);
    for (const Index row : candidates) {
      if (long_rows) prefetch_transitions(first_transition[row] + transitions_ahead);
      if (prefetch_values && rows - row > rows_ahead) prefetch_values_of(row + rows_ahead);
      found.consider(row, value(row));
    }
    return found;
  }

  [[gnu::always_inline]] void prefetch_transitions(std::int64_t first) const {
    __builtin_prefetch(probability + first);
    __builtin_prefetch(probability + first + 8);
    __builtin_prefetch(next_slot + first);
  }
  // The processor's own prefetcher finds the middle of a long row.
  [[gnu::always_inline]] void prefetch_row(std::int64_t row) const {
    const std::int64_t first = first_transition[row], last = first_transition[row + 1] - 1;
    __builtin_prefetch(next_slot + first);
    __builtin_prefetch(next_slot + last);
    __builtin_prefetch(probability + first);
    if (long_rows) __builtin_prefetch(probability + first + 8);
    __builtin_prefetch(probability + last);
  }
  [[gnu::always_inline]] void prefetch_values_of(Index row) const {
    for (std::int64_t k = first_transition[row]; k < first_transition[row + 1]; ++k) {
      __builtin_prefetch(values + next_slot[k]);
    }
  }
};

// Rows that look up the discounted expectation of their distribution.
struct SharedRows {
  static constexpr bool is_worth_screening = false;

  const Index* distribution;
  const double* cost;
  const double* expected;

  double future(std::int64_t row) const { return expected[distribution[row]]; }
  double value(std::int64_t row) const { return cost[row] + future(row); }
  double value_of_listed(const Index* list, std::int64_t /*left*/) const { return value(*list); }
  BestRow best_of(Indices candidates) const {
    // Two chains of comparisons run side by side, and the rows are requested well ahead: this loop
    // streams through nearly all of the model's memory.
    constexpr std::int64_t stretch = 8, ahead = 512;
    BestRow even{.row = candidates.first}, odd = even;
    std::int64_t row = candidates.first;
    for (; row + stretch <= candidates.last; row += stretch) {
      __builtin_prefetch(cost + row + ahead);
      __builtin_prefetch(distribution + row + ahead);
#pragma GCC unroll 4
      for (std::int64_t at = row; at < row + stretch; at += 2) {
        even.consider(static_cast<Index>(at), value(at));
        odd.consider(static_cast<Index>(at + 1), value(at + 1));
      }
    }
    if (odd.best < even.best || (odd.best == even.best && odd.row < even.row)) std::swap(even, odd);
    even.second = std::min(even.second, odd.best);
    for (; row < candidates.last; ++row) even.consider(static_cast<Index>(row), value(row));
    return even;
  }
};

// The rows when all values are 0.
struct CostsOnly {
  const double* cost;

  BestRow best_of(Indices candidates) const {
    BestRow found{.row = candidates.first};
    for (const Index row : candidates) found.consider(row, cost[row]);
    return found;
  }
};

}  // namespace dist::markov
