#pragma once

#include <set>

#include "markov/input/prism/model.hpp"

namespace dist::prism {

// All that some properties can tell of a state, apart from where it leads.
struct Observations {
  std::set<const Expr*> formulas;  // which need no checker
  std::set<int> rewards;           // structures
};

// Empty if a property counts states, names them, or tells the initial ones from their equals.
std::optional<Observations> observations_of(std::span<const Property> properties);

}  // namespace dist::prism
