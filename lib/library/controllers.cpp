#include "library/controllers.hpp"

#include <fmt/core.h>

#include "markov/input/policy.hpp"

namespace dist::library {

markov::PolicyTable own_lines(Comm& comm, const Controller& policy,
                              const formats::StateBlock& states, const formats::Names& actions) {
  const ActionNumbers numbers(actions);
  markov::PolicyTable table{static_cast<markov::Controller::Memory>(policy.kind)};
  agree(comm, [&] {
    if (policy.states != 0 && policy.states != states.total_states) {
      throw InputError("policy",
                       fmt::format("it is for {} states, but the model has {}", policy.states,
                                   states.total_states),
                       "find it on the whole model; one that is read with a goal ends there");
    }
    const std::size_t moves = policy.state.size();
    const auto fits = [&](const auto& items) { return items.empty() || items.size() == moves; };
    if (policy.action.size() != moves || !fits(policy.memory) || !fits(policy.next_memory) ||
        !fits(policy.probability))
      throw InputError("policy", "its arrays differ in length", "give each an item for each move");
    for (std::size_t k = 0; k < moves; ++k) {
      const auto item = [&](const auto& items, auto usual) {
        return items.empty() ? usual : items[k];
      };
      const markov::PolicyTable::Line line{
          policy.state[k], item(policy.memory, 0), numbers.position_of(policy.action[k]),
          item(policy.next_memory, 0), item(policy.probability, 1.0)};
      const Index most = policy.kind == Controller::Memory::none ? 0 : max_index - 1;
      if (line.state < 0 || line.state >= states.total_states ||
          std::min(line.memory, line.next_memory) < 0 ||
          std::max(line.memory, line.next_memory) > most || !(line.probability >= 0)) {
        throw InputError(
            "policy",
            fmt::format("move {} is out of range, for a model of {} states", k,
                        states.total_states),
            "number the states and the memory from 0, and give probabilities from 0 to 1");
      }
      if (states.range.contains(line.state)) table.lines.push_back(line);
    }
  });
  settle_policy(comm, table, !policy.probability.empty(), states.names, "policy");
  return table;
}

Controller controller_of(const markov::PolicyTable& table, const ActionNumbers& numbers,
                         std::int64_t states) {
  Controller whole{.kind = static_cast<Controller::Memory>(table.memory), .states = states};
  for (const auto& [state, memory, action, next_memory, probability, value] : table.lines) {
    whole.state.push_back(state);
    whole.memory.push_back(memory);
    whole.action.push_back(numbers.number_of(action));
    whole.next_memory.push_back(next_memory);
    whole.probability.push_back(probability);
    whole.value.push_back(value);
  }
  return whole;
}

}  // namespace dist::library
