#pragma once

#include "markov/solve/components/component.hpp"
#include "markov/solve/linear/direct.hpp"

namespace dist::markov {

// What Elimination::evaluate does with a margin, by nested dissection: for a large grid, or one
// that spans ranks. It gives no bound on its rounding, so only a sweep can prove its values. All
// methods are collective.
class Factors {
 public:
  Factors(const Component& component, std::span<const Index> open_states,
          const linear::Thresholds& thresholds);

  // Returns false, and leaves the values as they were, if the graph has no small separators.
  bool evaluate(ComponentSolution& solution, double margin);

 private:
  linear::System pattern_of_all_rows() const;

  const Component& component_;
  std::vector<Index> states_;  // the open ones
  std::vector<Index> number_;  // for each slot: its place among those of all ranks, or -1
  double work_a_row_;
  linear::Direct direct_;
  std::vector<Index> policy_;  // whose factors those are
};

}  // namespace dist::markov
