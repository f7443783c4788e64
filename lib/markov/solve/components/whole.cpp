#include "markov/solve/components/whole.hpp"

#include <numeric>

#include "base/machine.hpp"
#include "parallel/collective/all_to_all.hpp"

namespace dist::markov {
namespace {

// Every rank's items on rank 0, end to end.
template <class T>
std::vector<T> at_first_rank(Comm& comm, std::vector<T> mine) {
  std::vector<std::vector<T>> outgoing(comm.size());
  outgoing[0] = std::move(mine);
  return deliver(comm, std::move(outgoing));
}

// The other way, for one item a state.
template <class T>
std::vector<T> at_owners(const Block& graph, const std::vector<T>& all) {
  std::vector<std::vector<T>> outgoing(graph.comm().size());
  for (int rank = 0; rank < graph.comm().size() && !all.empty(); ++rank) {
    const Range block = graph.layout->blocks().of(rank);
    outgoing[rank].assign(all.begin() + block.begin, all.begin() + block.end);
  }
  return deliver(graph.comm(), std::move(outgoing));
}

Array<Index> offsets_at_first_rank(Comm& comm, std::span<const Index> first) {
  std::vector<Index> lengths(first.size() - 1);
  std::transform(first.begin() + 1, first.end(), first.begin(), lengths.begin(), std::minus{});
  Array<Index> offsets{0};
  for (const Index length : at_first_rank(comm, std::move(lengths)))
    offsets.push_back(offsets.back() + length);
  return offsets;
}

}  // namespace

WholeComponent::WholeComponent(const Component& component, std::span<const Index> open_states,
                               const SolverContext& context)
    : graph_(component.graph), open_states_(open_states) {
  Comm& comm = graph_.comm();
  Group& group = graph_.group();
  const auto [bytes, transitions] = group.sum(bytes_to_solve(graph_), graph_.transitions());
  has_room_ = transitions < max_index &&
              !group.any(comm.rank() == 0 &&
                         bytes > static_cast<double>(available_memory(context.ranks_on_node)));
  if (!has_room_) return;

  const auto joined = [&](const auto& mine) {
    return at_first_rank(comm, std::vector(mine.begin(), mine.end()));
  };
  ComponentRows rows;
  rows.graph.first_row = offsets_at_first_rank(comm, graph_.first_row);
  rows.graph.first_transition = offsets_at_first_rank(comm, graph_.first_transition);
  std::vector<Index> next(graph_.next_slot.begin(), graph_.next_slot.end());
  for (Index& slot : next) slot = graph_.state_at(slot);
  rows.graph.next_state.assign(at_first_rank(comm, std::move(next)));
  rows.graph.probability.assign(joined(graph_.probability));
  rows.exits.assign(joined(component.exits));
  all_states_.resize(rows.graph.states());
  std::iota(all_states_.begin(), all_states_.end(), 0);
  whole_.emplace(std::move(rows).link(group.alone(), {}));
}

bool WholeComponent::attempt(ComponentSolution& solution, const Method& method) {
  if (!has_room_) return false;
  Comm& comm = graph_.comm();
  // A row travels as its place within its state.
  const auto shift = [](std::vector<Index>& rows, const Block& graph, int sign) {
    for (const Index state : graph.all_states()) rows[state] += sign * graph.first_row[state];
  };
  ComponentSolution part{{solution.values.begin(), solution.values.begin() + graph_.states()},
                         solution.policy};
  for (const Index state : open_states_) part.values[state] = open_with(part.values[state]);
  shift(part.policy, graph_, -1);
  std::vector<Bounds> guesses = at_first_rank(comm, std::move(part.values));
  ComponentSolution all{guesses, at_first_rank(comm, std::move(part.policy))};
  shift(all.policy, whole_->graph, +1);
  whole_->origin = {guesses, all_states_};
  if (!graph_.group().any(agree(comm, [&] { return comm.rank() == 0 && method(*whole_, all); })))
    return false;

  shift(all.policy, whole_->graph, -1);
  solution.policy = at_owners(graph_, all.policy);
  shift(solution.policy, graph_, +1);
  std::ranges::copy(at_owners(graph_, all.values), solution.values.begin());
  graph_.layout->share(solution.values);
  return true;
}

}  // namespace dist::markov
