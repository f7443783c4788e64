#pragma once

#include <cstdint>
#include <vector>

#include "base/bounds.hpp"
#include "base/index.hpp"

namespace dist::markov {

// What had been done of some Equations when a run was stopped. A rank may hold any of the states.
struct Unfinished {
  struct Header {
    std::uint64_t fingerprint = 0;  // of the equations
    std::int64_t steps = 0;         // that were taken, under a step bound
    double margin = 0;              // of the solved values
    std::int64_t key_words = 0;     // 0 if nothing is held
  } header;
  std::vector<std::uint64_t> keys;  // of each state: its variables, or its number
  std::vector<Bounds> values;       // solved, or open with a guess
  std::vector<Index> choices;       // a row's place within its state

  bool empty() const { return header.key_words == 0; }
};

}  // namespace dist::markov
