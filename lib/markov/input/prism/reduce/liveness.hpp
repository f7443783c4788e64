#pragma once

#include "markov/input/prism/reduce/observations.hpp"

namespace dist::prism {

// For each value of a control variable, the bits of a state that can still matter. A variable is
// dead where every path sets it before it is read (van de Pol and Timmer, 2009).
struct Liveness {
  Field control;           // with no bits, if they are the same in all states
  std::vector<Word> live;  // a state's words for each value
};

// Only those that have a dead variable. One whose update may be faulty is never dead.
std::vector<Liveness> find_liveness(const Program& program, const Observations& observed);

}  // namespace dist::prism
