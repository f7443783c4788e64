#pragma once

#include <cstdint>

namespace dist::markov {

// The values of a state's variables are packed into a fixed number of these.
using Word = std::uint64_t;

// Where a variable lies in a state. It holds the variable's value less its lower bound.
struct Field {
  int word = 0;
  int shift = 0;
  Word mask = 0;

  Word of(const Word* state) const { return state[word] >> shift & mask; }
  void set(Word* state, Word bits) const { state[word] ^= (of(state) ^ bits) << shift; }
};

}  // namespace dist::markov
