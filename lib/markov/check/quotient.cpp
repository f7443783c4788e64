#include "markov/check/quotient.hpp"

#include "markov/check/end_components.hpp"

namespace dist::check {

Quotient::Quotient(Comm& comm, const Component& original,
                   std::span<const std::uint8_t> is_candidate, const Goal& goal, Effort& effort)
    : comm_(comm), original_(original.graph) {
  const explore::Blocks blocks(comm, original_.states());
  const std::vector<Index> numbers = global_numbers(comm, original_, blocks);
  graph::EndComponents found =
      end_components(comm, original_, blocks, numbers, is_candidate, effort);
  is_inside_ = std::move(found.inside);

  struct Head {
    Index state;  // global
    Index transitions, first;
    Origin origin;
    Exit exit;
  };
  struct Step {
    Index next;
    double chance;
  };
  std::vector<std::vector<Head>> out_heads(comm.size());
  std::vector<std::vector<Step>> out_steps(comm.size());
  for (Index state = 0; state < original_.states(); ++state) {
    const bool is_member = found.leader[state] != graph::EndComponents::none;
    const Index taker = is_member ? found.leader[state] : numbers[state];
    const int to = blocks.owner(taker);
    if (taker != numbers[state]) {
      out_heads[comm.rank()].push_back({numbers[state], 1, 0, {comm.rank(), -1}});
      out_steps[comm.rank()].push_back({taker, 1});
    }
    for (const Index row : original_.rows_of(state)) {
      const Origin origin{comm.rank(), row};
      const bool gains = original.exits[row].reward > 0;
      if (!is_inside_[row]) {
        out_heads[to].push_back(
            {taker, original_.transitions_of(row).size(), 0, origin, original.exits[row]});
        for (const Index k : original_.transitions_of(row)) {
          out_steps[to].push_back({numbers[original_.next[k]], original_.probability[k]});
        }
      } else if (gains || taker == numbers[state]) {
        out_heads[to].push_back(
            {taker, 0, 0, origin, {0, 1, exactly(gains ? infinity : goal.staying)}});
      }
    }
  }
  std::vector<Head> heads = explore::deliver(comm, std::move(out_heads));
  const std::vector<Step> steps = explore::deliver(comm, std::move(out_steps));
  for (Index taken = 0; Head & head : heads)
    head.first = std::exchange(taken, taken + head.transitions);
  std::ranges::stable_sort(heads, {}, &Head::state);

  for (auto head = heads.begin(); head != heads.end(); ++head) {
    for (const auto [next, chance] : std::span{steps}.subspan(head->first, head->transitions)) {
      component_.graph.add_transition(next, chance);
    }
    component_.graph.end_row();
    component_.exits.push_back(head->exit);
    origins_.push_back(head->origin);
    if (head + 1 == heads.end() || head[1].state != head->state) component_.graph.end_state();
  }
  explore::make_ghosts(comm, blocks, component_.graph);
}

std::vector<Index> Quotient::lift(std::span<const Index> policy,
                                  const Attractors& attractors) const {
  std::vector<std::vector<Index>> outgoing(comm_.size());
  for (const Index row : policy) {
    if (origins_[row].row >= 0) outgoing[origins_[row].rank].push_back(origins_[row].row);
  }
  std::vector<bool> is_chosen(original_.rows());
  for (const Index row : explore::deliver(comm_, std::move(outgoing))) is_chosen[row] = true;
  return attractors
      .find(
          Attractors::Rows::some, [&](Index, Index row) -> bool { return is_chosen[row]; },
          [&](Index row) { return is_chosen[row] || is_inside_[row]; })
      .last_row;
}

}  // namespace dist::check
