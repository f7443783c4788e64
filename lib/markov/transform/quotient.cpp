#include "markov/transform/quotient.hpp"

#include "markov/model/row_sharing.hpp"

namespace dist::markov {

Quotient::Quotient(const Block& original, EndComponents components,
                   const std::function<Fate(Index, Index)>& fate_of, Numbering numbering)
    : original_(original),
      components_(std::move(components)),
      handed_over_(original.comm().size()) {
  Comm& comm = original.comm();
  const Buffer<Index> number = original.numbers_of_slots();
  const auto head_of = [&](Index leader, Index row, Fate fate) {
    const bool is_kept = fate == Fate::keep;
    return Head{.leader = leader,
                .rank = comm.rank(),
                .row = row,
                .action = original.action.empty() ? 0 : original.action[row],
                .transitions = is_kept ? original.transitions_of(row).size() : 0,
                .first = original.transitions_of(row).first,
                .cost = is_kept && !original.cost.empty() ? original.cost[row] : 0};
  };

  std::vector<std::vector<Head>> out_heads(comm.size());
  std::vector<std::vector<Index>> out_next(comm.size());
  std::vector<std::vector<double>> out_chances(comm.size());
  for (const Index state : original.all_states()) {
    const Index leader = components_.leader[state];
    if (leader == EndComponents::none) continue;
    const int to = original.layout->blocks().owner(leader);
    for (const Index row : original.rows_of(state)) {
      const Fate fate = fate_of(state, row);
      if (fate == Fate::drop) continue;
      const Head& head = out_heads[to].emplace_back(head_of(leader, row, fate));
      handed_over_[to].push_back(row);
      for (Index k = head.first; k < head.first + head.transitions; ++k) {
        out_next[to].push_back(number[original.next_slot[k]]);
        out_chances[to].push_back(original.probability[k]);
      }
    }
  }
  heads_ = deliver(comm, std::move(out_heads));
  const std::vector<Index> next = deliver(comm, std::move(out_next));
  const std::vector<double> chances = deliver(comm, std::move(out_chances));
  for (Index taken = 0; Head & head : heads_)
    head.first = std::exchange(taken, taken + head.transitions);
  const Lists<Index> taken_over(original.states(), [&](const auto& add) {
    for (Index place = 0; place < std::ssize(heads_); ++place)
      add(heads_[place].leader - original.first_state, place);
  });

  Model model;
  model.next_state.reserve(original.transitions() + next.size());
  model.probability.reserve(original.transitions() + next.size());
  RowSharing sharing = original.distribution.empty() ? RowSharing(max_index) : RowSharing();
  const auto end_row = [&](Index origin, Index action, double cost) {
    origins_.push_back(origin);
    sharing.end_last_row(model, action, cost);
  };
  for (const Index state : original.all_states()) {
    const Index leader = components_.leader[state];
    if (leader == EndComponents::none) {
      for (const Index row : original.rows_of(state)) {
        const Fate fate = fate_of(state, row);
        if (fate == Fate::drop) continue;
        const Head head = head_of(leader, row, fate);
        for (Index k = head.first; k < head.first + head.transitions; ++k)
          model.add_transition(number[original.next_slot[k]], original.probability[k]);
        end_row(row, head.action, head.cost);
      }
    } else if (leader != original.first_state + state) {
      model.add_transition(leader, 1);
      end_row(step, no_action, 0);
    }
    for (const Index place : taken_over[state]) {
      const Head& head = heads_[place];
      for (Index k = head.first; k < head.first + head.transitions; ++k)
        model.add_transition(next[k], chances[k]);
      end_row(~place, head.action, head.cost);
    }
    model.end_state();
  }
  result_.emplace(original.group(), std::move(model), numbering, original.layout->kind());
}

std::vector<Index> Quotient::lift(std::span<const Index> policy) const {
  std::vector<Index> rows(original_.states());
  std::vector<std::vector<Index>> outgoing(handed_over_.size());
  for (const Index state : original_.all_states()) {
    const Index origin = rows[state] = origins_[policy[state]];
    if (origin < 0 && origin != step) outgoing[heads_[~origin].rank].push_back(heads_[~origin].row);
  }
  const std::vector<Index> chosen = deliver(original_.comm(), std::move(outgoing));
  if (!original_.group().any(!chosen.empty())) return rows;

  std::vector<bool> is_chosen(original_.rows());
  for (const Index row : chosen) is_chosen[row] = true;
  const Attractor ways =
      BackwardSearch(original_, [&](Index, Index row) {
        return components_.inside[row];
      }).attractor(Attractor::Rows::some, [&](Index, Index row) -> bool { return is_chosen[row]; });
  for (const Index state : ways.order) rows[state] = ways.last_row[state];
  return rows;
}

}  // namespace dist::markov
