#pragma once

#include "markov/model/rates.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov {

// A ctmc in which some states hold their values. After a time, any other has the expected value of
// the state that it is in by then, and the rewards until then.
struct TimedEquations {
  const Equations& equations;  // of the embedded chain, with rewards for a unit of time
  const Rates& rates;
  std::span<const std::uint8_t> is_held;  // may be empty
  std::span<const Word> variables;        // of the states, which are sorted by them
  int words = 0;
};

}  // namespace dist::markov
