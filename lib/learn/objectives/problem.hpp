#pragma once

// The model is sharded. Each feature that occurs has a *slot* on the one rank that serves it, and a
// *key* on every rank whose rows have it. An array over slots or keys has the items of slot j at
// j * outputs, j * outputs + 1, ...

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "learn/data/examples.hpp"
#include "learn/objectives/loss.hpp"

namespace dist::learn {

// The intercept is the weight of a feature that every row has with the value 1 and none stores. It
// is key 0 on every rank, and slot 0 on rank 0.
inline constexpr Key intercept_key = 0;

// Those of this rank's slots.
using Weights = Buffer<double>;

// How the optimisers reach the other ranks. Every call is collective.
class Ranks {
 public:
  virtual ~Ranks() = default;

  // In place, item by item.
  virtual void sum(std::span<double> values) = 0;
  virtual void max(std::span<double> values) = 0;
  double total(double value) {
    sum({&value, 1});
    return value;
  }

  // Copies each slot's `width` items to its keys: those of key j go to by_key + j * stride.
  virtual void fetch(const double* by_slot, int width, double* by_key, int stride) = 0;
  virtual void fetch(const float* by_slot, int width, float* by_key, int stride) = 0;
  // The reverse: sets each slot's items to their sums over its keys.
  virtual void accumulate(const double* by_key, int stride, double* by_slot, int width) = 0;
  virtual void accumulate(const float* by_key, int stride, float* by_slot, int width) = 0;
};

// Of one feature's values over all rows, zeros included.
struct Moments {
  double mean = 0;
  double mean_square = 0;

  // The subtraction cannot resolve less than this floor.
  double variance() const { return std::max(mean_square - mean * mean, 1e-12 * mean_square); }

  // A column whose mean is this many standard deviations from 0 loses digits in sums, unless the
  // mean is subtracted first. It has hardly any zeros.
  static constexpr double large_offset = 10;
  bool is_offset() const { return mean * mean > large_offset * large_offset * variance(); }
};

struct Penalty {
  double l2 = 0;
  double l1 = 0;

  // Without any penalty, no dual variables but the optimal ones are feasible.
  bool allows_proof() const { return l2 > 0 || l1 > 0; }
  double operator()(double weight) const {
    return l2 / 2 * weight * weight + l1 * std::abs(weight);
  }
};

// Soft thresholding: moves x towards 0 by `amount`, and no further.
template <class T>
T shrink(T x, T amount) {
  return x - std::min(std::max(x, -amount), amount);
}

// Minimise the weighted mean loss over all ranks' rows, plus the penalty.
struct Problem {
  const Loss* loss = nullptr;
  int outputs = 1;
  Penalty penalty;

  // Over all ranks. The row weights have been scaled to add up to `rows`.
  std::int64_t rows = 0;
  std::int64_t entries = 0;
  std::int64_t all_slots = 0;
  std::int64_t most_rows_of_a_rank = 0;
  std::int64_t longest_row = 0;
  double target_shift = 0;  // what the saved intercept has more, as the targets were changed
  double curvature = 1;     // the loss's largest, or a typical one where it has no bound

  // On this rank.
  std::int64_t keys = 0;
  std::int64_t first_slot = 0;        // how many the lower ranks have
  Buffer<Moments> moments;            // by slot
  Buffer<std::uint8_t> rows_touched;  // by slot; saturates at most_counted_rows
  Buffer<double> shifts;              // by slot, what was subtracted from the values; or empty

  // The columns that a Hessian covers: the intercept's and some or all others, or none.
  struct Block {
    std::int64_t size = 0;   // over all ranks
    std::int64_t first = 0;  // how many the lower ranks have
    std::vector<std::int64_t> slots;
    bool has_large_columns = false;  // far from 0, or of a large scale
  };
  Block block;

  std::int64_t slots() const { return std::ssize(moments); }
  std::int64_t weights() const { return slots() * outputs; }
  bool has_intercept() const { return first_slot == 0; }
  // 1 where slot 0 is the intercept, and otherwise 0.
  std::int64_t first_penalized() const { return has_intercept() ? 1 : 0; }
  Penalty penalty_of(std::int64_t slot) const {
    return slot < first_penalized() ? Penalty{} : penalty;
  }
};

// What the optimisers work on. All of it outlives them.
struct Setting {
  const Problem& problem;
  const Examples& examples;
  Ranks& ranks;
};

// Collective. Adds the score of the mean row to the intercept, or with the sign -1 subtracts it.
inline void shift_intercept(const Setting& setting, Buffer<double>& weights, double sign) {
  const Problem& problem = setting.problem;
  const int outputs = problem.outputs;
  std::vector<double> scores(outputs);
  for (std::int64_t slot = problem.first_penalized(); slot < problem.slots(); ++slot) {
    for (int k = 0; k < outputs; ++k) {
      scores[k] += problem.moments[slot].mean * weights[slot * outputs + k];
    }
  }
  setting.ranks.sum(scores);
  if (!problem.has_intercept()) return;
  for (int k = 0; k < outputs; ++k) weights[k] += sign * scores[k];
}

}  // namespace dist::learn
