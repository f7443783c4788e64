#pragma once

#include "markov/graph/backward_search.hpp"

namespace dist::markov {

// The maximal sets of two or more states among which a policy can move for ever, and from any to
// any, by some candidate rows.
struct EndComponents {
  static constexpr Index none = -1;

  std::vector<Index> leader;  // for each state of the block: one state of its set, global, or none
  std::vector<bool> inside;   // for each row: a candidate that moves within its state's set
};

// All are collective.
EndComponents find_end_components(const Block& block,
                                  const std::function<bool(Index)>& is_candidate);
// With every row as a candidate. The block has ghosts last, and no shared rows.
EndComponents maximal_end_components(const Block& block);
// The leaders of a Markov chain, whose end components are its bottom strongly connected components.
std::vector<Index> closed_classes(const Block& chain);

}  // namespace dist::markov
