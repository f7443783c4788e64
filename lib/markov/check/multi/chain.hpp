#pragma once

#include "markov/check/multi/flow.hpp"

namespace dist::markov::multi {

// The states of a Flow that a policy without memory reaches, as a Markov chain. All is collective.
class Chain {
 public:
  // add_steps(state, steps) adds the rows that it draws in a state that is no end.
  Chain(const Flow& flow,
        const std::function<void(Index state, std::vector<Product::Step>&)>& add_steps);
  // From a row for each state.
  Chain(const Flow& flow, std::span<const Index> policy);

  const Block& graph() const { return product_.graph(); }
  Index state_of(Index own) const { return product_.member(own).state; }

  // The expected sum of the amounts, at the start. `values` has an entry for each state of the
  // flow. Those that the policy reaches get their sums, and what they held is the first guess.
  Bounds evaluate(std::span<const double> amounts, std::span<Bounds> values,
                  SolverContext& context) const;
  // How often a run is in each of the chain's states, in the mean. Nothing of this is proven.
  std::vector<double> visits(const Thresholds& thresholds) const;

 private:
  const Flow& flow_;
  Product product_;
};

}  // namespace dist::markov::multi
