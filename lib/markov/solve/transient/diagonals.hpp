#pragma once

#include <array>

#include "markov/solve/transient/live_chain.hpp"

namespace dist::markov {

// A live chain's step, as a matrix for vector units. States that are sorted by their variables move
// in step with their neighbours, so a band of rows is mostly a few short diagonals, and the same
// weights come again and again. A diagonal takes one load and one multiplication.
class Diagonals {
 public:
  static constexpr Index band = 8;
  // Moves lose their last bits, so that equal rates give equal weights.
  static constexpr double move_error = 0x1p-47;
  struct alignas(64) Weights : std::array<double, band> {};
  struct Diagonal {
    Index first_slot, weights;
  };
  // A move that is on no diagonal.
  struct Stray {
    Index state, slot;
    double weight;
  };

  explicit Diagonals(const LiveChain& chain);

  // Both vectors need `band` finite items before their first slot and after their last. Results
  // below `underflow` may become 0.
  void multiply(const double* values, double* result) const;
  // In loads.
  std::int64_t cost() const { return std::ssize(diagonals_) + std::ssize(strays_); }

 private:
  Index number_of(const Weights& weights, std::span<Index> recent);

  Array<Index> first_diagonal_{0};  // of each band
  Array<Diagonal> diagonals_;
  Buffer<Weights> weights_;
  Array<Stray> strays_;
};

}  // namespace dist::markov
