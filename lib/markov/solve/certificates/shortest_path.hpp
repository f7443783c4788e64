#pragma once

#include "markov/transform/quotient.hpp"

namespace dist::markov {

// A model under the total criterion, rewritten as a stochastic shortest-path problem with the same
// states and values, in which no policy can go on for ever at no cost.
//
// Staying for ever in a free end component, or in a free self-loop, becomes a row that stops.
// Self-loops that cost something are dropped. A state that can never meet a cost stops at once,
// however long it would have gone on.
struct ShortestPath {
  // Collective.
  explicit ShortestPath(const Block& original);

  // A state whose total is not finite, if the graph alone shows one. There is no quotient then.
  std::optional<Index> unbounded_state;
  std::vector<bool> meets_a_cost;  // the other states are worth exactly 0
  std::optional<Quotient> quotient;
};

}  // namespace dist::markov
