#include "markov/solve/methods/extrapolation.hpp"

#include <array>
#include <cmath>

#include "parallel/collective/allreduce.hpp"

namespace dist::markov {
namespace {

constexpr std::size_t differences = Extrapolation::iterates - 1;
using Weights = std::array<Pair, differences>;

// The weights that sum to 1 and minimise the quadratic form. Only its lower triangle is read.
Weights best_weights(std::span<const Bounds> products) {
  // Differences that are nearly parallel would otherwise give weights of any size.
  constexpr double ridge = 1e-11;
  const auto at = [&](std::size_t i, std::size_t j) {
    return pair_of(products[i * differences + j]);
  };
  std::array<Weights, differences> matrix{};
  Weights weights{};
  for (std::size_t i = 0; i < differences; ++i) {
    for (std::size_t j = 0; j < differences; ++j) matrix[i][j] = at(std::max(i, j), std::min(i, j));
    matrix[i][i] += ridge * matrix[i][i] + 1e-40;
    weights[i] = Pair{1, 1};
  }
  for (std::size_t pivot = 0; pivot < differences; ++pivot) {
    for (std::size_t i = 0; i < differences; ++i) {
      if (i == pivot) continue;
      const Pair factor = matrix[i][pivot] / matrix[pivot][pivot];
      for (std::size_t j = pivot; j < differences; ++j) matrix[i][j] -= factor * matrix[pivot][j];
      weights[i] -= factor * weights[pivot];
    }
  }
  Pair sum{0, 0};
  for (std::size_t i = 0; i < differences; ++i) sum += weights[i] /= matrix[i][i];
  for (Pair& weight : weights) weight /= sum;
  return weights;
}

}  // namespace

void Extrapolation::record(std::span<const Bounds> values) {
  history_.resize(states_.size() * iterates);
  for (std::size_t k = 0; k < states_.size(); ++k)
    history_[k * iterates + recorded_] = values[states_[k]];
  ++recorded_;
}

void Extrapolation::apply(std::span<Bounds> values) {
  recorded_ = 0;
  std::array<Bounds, differences * differences> products{};
  for (std::size_t k = 0; k < states_.size(); ++k) {
    const Bounds* past = &history_[k * iterates];
    const Pair scale =
        1 / (greater(pair_of(past[0]), pair_of(past[differences])) + 1e20 * underflow);
    Weights steps{};
    for (std::size_t i = 0; i < differences; ++i) {
      steps[i] = (pair_of(past[i + 1]) - pair_of(past[i])) * scale;
      for (std::size_t j = 0; j <= i; ++j) {
        Bounds& product = products[i * differences + j];
        product = bounds_of(pair_of(product) + steps[i] * steps[j]);
      }
    }
  }
  allreduce(comm_, std::span{products},
            [](Bounds a, Bounds b) { return bounds_of(pair_of(a) + pair_of(b)); });
  const Weights weights = best_weights(products);

  for (std::size_t k = 0; k < states_.size(); ++k) {
    const Bounds* past = &history_[k * iterates];
    const Pair last = pair_of(past[differences]);
    Pair change{0, 0};
    for (std::size_t i = 0; i < differences; ++i)
      change += weights[i] * (pair_of(past[i + 1]) - last);
    if (std::isfinite(change[0] + change[1]))
      values[states_[k]] = bounds_of(greater(last + change, last / 2));
  }
}

}  // namespace dist::markov
