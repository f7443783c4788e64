#pragma once

#include <dist/controller.hpp>

#include "library/action_numbers.hpp"
#include "markov/input/solution.hpp"

namespace dist::library {

// Collective. A caller's policy, checked, as the lines of this block.
markov::PolicyTable own_lines(Comm& comm, const Controller& policy,
                              const formats::StateBlock& states, const formats::Names& actions);
// And back, from the sorted lines of all states.
Controller controller_of(const markov::PolicyTable& table, const ActionNumbers& numbers,
                         std::int64_t states);

}  // namespace dist::library
