#pragma once

#include <cstdint>
#include <vector>

namespace dist {

// A policy that may have memory and may be randomised. A run starts with memory 0, and in each
// state draws one of the moves for its memory. The arrays have an item for each move. If `memory`,
// `next_memory` or `probability` is empty, its items are 0, 0 and 1.
struct Controller {
  // A stage counts the steps, and stays at the last.
  enum class Memory { none, stage, general };

  Memory kind = Memory::none;
  std::vector<std::int32_t> state, memory, action, next_memory;
  std::vector<double> probability;
  std::vector<double> value;  // of the property, from that state with that memory
  std::int64_t states = 0;    // of the model that it is for; 0 if that is not to be checked
};

}  // namespace dist
