#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/index.hpp"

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

inline bool comes_before(const Word* a, const Word* b, int words) {
  return std::lexicographical_compare(a, a + words, b, b + words);
}

// The places of the states, from the least to the greatest. The first word counts most.
std::vector<Index> sorted_order(std::span<const Word> states, int words);

}  // namespace dist::markov
