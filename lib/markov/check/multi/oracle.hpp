#pragma once

#include <memory>

#include "markov/check/multi/flow.hpp"

namespace dist::markov::multi {

using Figures = std::vector<mpq_class>;

// A policy that draws nothing, and ends for certain.
struct Column {
  Figures costs;              // for each aim, one that it does not exceed
  std::vector<Index> policy;  // a row for each of the rank's states of the flow, if that is wanted
  Figures weights;            // for which it was found
};

// Finds the best policy for a weighted sum of the aims' costs. Its answers are the same on every
// rank.
class Oracle {
 public:
  virtual ~Oracle() = default;

  // For each aim, a cost that no policy is below.
  virtual const Figures& least() const = 0;
  // No policy's weighted cost is below the result. No weight is negative, and one is positive.
  virtual mpq_class solve(const Figures& weights) = 0;
  // The policy of the latest solve. Empty if its costs could not be bounded.
  virtual std::optional<Column> column() = 0;
  // Makes later answers more precise, if it can.
  virtual bool sharpen() = 0;
};

// Collective, as its methods are. Refuses a gain that can be infinite.
std::unique_ptr<Oracle> interval_oracle(const Flow& flow, std::span<const Aim> aims,
                                        SolverContext& context, bool keeps_policies);

// Collective. Calls use(oracle) with one in fractions, on each rank by itself. Does not, or breaks
// off, if the model is too large for that or has a number that is not rational, or if a gain
// can be infinite.
void with_exact_oracle(const Flow& flow, std::span<const Aim> aims, SolverContext& context,
                       bool keeps_policies, const std::function<void(Oracle&)>& use);

}  // namespace dist::markov::multi
