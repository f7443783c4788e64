#pragma once

#include "markov/solve/components/component.hpp"
#include "markov/solve/linear/direct.hpp"

namespace dist::markov {

// What Elimination::evaluate does with a margin, by nested dissection: for a large grid, on one
// rank. It gives no bound on its rounding, so only a sweep can prove its values.
class Factors {
 public:
  Factors(const Component& component, std::span<const Index> open_states);

  // Returns false, and leaves the values as they were, if the graph has no small separators.
  bool evaluate(ComponentSolution& solution, double margin);

 private:
  linear::System pattern_of_all_rows() const;

  const Component& component_;
  std::vector<Index> states_;  // the open ones
  std::vector<Index> number_;  // for each state: its place among those, or -1
  linear::Direct direct_;
  std::vector<Index> policy_;  // whose factors those are
};

}  // namespace dist::markov
