#pragma once

#include <vector>

#include "base/bounds.hpp"
#include "markov/model/block.hpp"

namespace dist::markov {

// A policy that may have memory and may be randomised, for the states of a rank. It is a Mealy
// machine: a run starts with memory 0, and in each state draws one of the moves for its memory.
struct Controller {
  struct Move {
    Index state = 0;
    Index memory = 0;
    Index row = 0;
    Index next_memory = 0;  // with which the run arrives in the next state
    double probability = 1;
    Bounds value{};  // of the property, from this state with this memory
  };
  // A stage is a memory that counts the steps, and stays at the last.
  enum class Memory { none, stage, general };

  Memory memory = Memory::none;
  std::vector<Move> moves;

  // By memory, then state, row and next memory.
  void sort();
  // Collective. Drops a general memory if each state draws the same rows whatever it is. A state
  // keeps the moves of its least memory.
  void forget_if_possible(const Block& graph);
};

}  // namespace dist::markov
