#include "markov/check/end_components.hpp"

#include <numeric>
#include "markov/graph/strong_components.hpp"

#include "parallel/collective/agree.hpp"

namespace dist::check {

std::vector<Index> global_numbers(Comm& comm, const Graph& graph, const explore::Blocks& blocks) {
  std::vector<Index> numbers(graph.slots());
  std::iota(numbers.begin(), numbers.begin() + graph.states(), blocks.first(comm.rank()));
  explore::share(comm, graph, numbers);
  return numbers;
}

graph::EndComponents end_components(Comm& comm, const Graph& graph, const explore::Blocks& blocks,
                                    std::span<const Index> numbers,
                                    std::span<const std::uint8_t> is_candidate, Effort& effort) {
  // Only free rows count, so the others get a cost, and need no transitions.
  mdp::Model model{.total_states = blocks.total(), .first_state = blocks.first(comm.rank())};
  for (Index state = 0; state < graph.states(); ++state) {
    for (const Index row : graph.rows_of(state)) {
      for (const Index k : graph.transitions_of(row)) {
        if (is_candidate[row] != 0)
          model.add_transition(numbers[graph.next[k]], graph.probability[k]);
      }
      model.end_row(row, is_candidate[row] != 0 ? 0 : 1);
    }
    model.end_state();
  }
  graph::Group group(comm);
  constexpr std::int64_t states_between_pauses = 1 << 18;
  group.on_stop_check(
      [&] {
        agree(comm, effort.pause);
        return false;
      },
      states_between_pauses);
  graph::Exchange exchange(group, model.states(), model.next_state);
  exchange.halo().to_slots(model.next_state);
  mdp::Block block(model);
  block.slots = exchange.halo().slots();
  return graph::find_free_end_components({block, exchange});
}

std::vector<Index> closed_classes(Comm& comm, const Graph& graph, Effort& effort) {
  if (comm.size() > 1) {
    const explore::Blocks blocks(comm, graph.states());
    const std::vector<std::uint8_t> every_row(graph.rows(), 1);
    return end_components(comm, graph, blocks, global_numbers(comm, graph, blocks), every_row,
                          effort)
        .leader;
  }
  const auto successors = [&](Index state) { return graph.successors(state); };
  const graph::StrongComponents parts =
      graph::strong_components(graph.states(), successors, effort.pause);
  std::vector<Index> classes(graph.states(), graph::EndComponents::none);
  for (Index part = 0; part < parts.count(); ++part) {
    const std::span<const Index> members = parts.members(part);
    const auto stays = [&](Index state) {
      return std::ranges::all_of(successors(state),
                                 [&](Index next) { return parts.component[next] == part; });
    };
    if (members.size() == 1 || !std::ranges::all_of(members, stays)) continue;
    for (const Index state : members) classes[state] = members[0];
  }
  return classes;
}

}  // namespace dist::check
