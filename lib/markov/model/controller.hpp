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

  // Backward induction adds the stages from the last to the first, and then numbers them. After the
  // last, a run stays at it if it `is_endless`, and is otherwise over.
  void add_stage(std::span<const Index> rows, const std::function<Bounds(Index state)>& value_of);
  void number_stages(Index stages, bool is_endless);

  // By memory, then state, row and next memory.
  void sort();
  // Collective. Drops a general memory if each state draws the same rows whatever it is. A state
  // keeps the moves of its least memory.
  void forget_if_possible(const Block& graph);
};

// A controller as files and callers have it: by the numbers of states and actions in a solution.
struct PolicyTable {
  struct Line {
    Index state = 0, memory = 0, action = 0, next_memory = 0;
    double probability = 1, value = 0;
  };

  Controller::Memory memory = Controller::Memory::none;
  std::vector<Line> lines;

  // By memory, then state, action and next memory.
  void sort();
  // These are collective.
  Index stages(Comm& comm) const;
  bool is_randomised(Comm& comm) const;
};

// From an action for each of the states, stage after stage from the last to the first; and back,
// with no_action where there is no line.
PolicyTable lines_of(std::span<const Index> actions, std::int64_t stages, Range states);
std::vector<Index> actions_of(const PolicyTable& table, std::int64_t stages, Range states);

}  // namespace dist::markov
