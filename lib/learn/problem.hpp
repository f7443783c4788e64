#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>

#include "core/buffer.hpp"
#include "learn/examples.hpp"
#include "learn/loss.hpp"

namespace dist::learn {

// The intercept is the weight of key 0, which every row has with the value 1 and none stores.
inline constexpr Key intercept_key = 0;

// The weight of key j for output k is at j * outputs + k.
using Weights = Buffer<double>;

// Replaces each number by its sum over all ranks.
using SumOverRanks = std::function<void(std::span<double>)>;

// Of one key's values over all rows, zeros included.
struct Moments {
  double mean = 0;
  double mean_square = 0;

  // The subtraction cannot resolve less than this floor.
  double variance() const { return std::max(mean_square - mean * mean, 1e-12 * mean_square); }
};

struct Penalty {
  double l2 = 0;
  double l1 = 0;

  double operator()(double weight) const {
    return l2 / 2 * weight * weight + l1 * std::abs(weight);
  }
};

// Moves x towards 0 by `amount`, and no further.
template <class T>
T shrink(T x, T amount) {
  return x - std::min(std::max(x, -amount), amount);
}

// Minimise the mean loss over all ranks' rows plus the penalty. The same on every rank.
struct Problem {
  Loss loss = Loss::logistic;
  int outputs = 1;
  Penalty penalty;
  std::int64_t rows = 0;
  Buffer<Moments> moments;  // for each key

  std::int64_t keys() const { return std::ssize(moments); }
  std::int64_t weights() const { return keys() * outputs; }
  Penalty penalty_of(std::int64_t key) const { return key == intercept_key ? Penalty{} : penalty; }
  double max_curvature() const {
    return with_loss(loss, outputs, [](auto kind) { return kind.max_curvature; });
  }
};

}  // namespace dist::learn
