#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// Symmetric Gauss-Seidel on two sums over the paths of a chain, of which it keeps only what the
// latest sweep has added. All later sweeps add the same non-negative mixture of that to both. So
// the quotient of what is still to come lies between the least and the greatest quotient of the
// increments, and those meet as fast as the chain mixes, however long its paths are. Nothing is
// subtracted, so a rare event keeps its digits.
class Increments {
 public:
  struct Sums {
    Pair numerator{0, 0}, denominator{0, 0};
  };

  // Collective, as is sweep(). Paths run through these states of the chain, and end at any other.
  // A visit to one adds of_visit(state), with no allowance for rounding.
  Increments(const Block& chain, std::span<const Index> states,
             const std::function<Sums(Index)>& of_visit, SolverContext& context);

  void sweep();
  Sums at(Index slot) const { return std::bit_cast<Sums>(sums_[slot]); }
  // Of the increments, on all ranks.
  Bounds quotient() const { return quotient_; }
  // Whether the latest rate would narrow that to this relative width within so many sweeps in all.
  // The first few get the benefit of the doubt.
  bool may_reach(double accuracy, double most_sweeps) const;

 private:
  template <class Order, class Source>
  void pass(const Order& order, const Source& source);
  void measure();

  const Block& chain_;
  std::span<const Index> states_;
  SolverContext& context_;
  std::int64_t work_;
  Buffer<std::array<Bounds, 2>> sums_;  // for each slot
  Buffer<double> stays_;                // for each state: how often it is visited in a row
  Bounds quotient_{0, infinity};
  std::vector<double> spreads_;  // after each sweep: the logarithm of its upper over its lower end
};

}  // namespace dist::markov
