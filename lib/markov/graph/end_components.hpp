#pragma once

#include "markov/graph/digraph.hpp"

namespace dist::graph {

// The maximal sets of two or more states among which a policy can move for ever, and from any to
// any, at no cost.
struct EndComponents {
  static constexpr Index none = -1;

  std::vector<Index> leader;  // for each state of the block: one state of its set, global, or none
  std::vector<bool> inside;   // for each row: costs nothing, and moves within its state's set
};

// Collective.
EndComponents find_free_end_components(Subdomain domain);

}  // namespace dist::graph
