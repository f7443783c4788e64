#include "markov/solve/certificates/quotient.hpp"

namespace dist::vi {
namespace {

using graph::Digraph;

constexpr Index none = graph::EndComponents::none;

template <class T>
std::vector<T> trade(Comm& comm, std::vector<std::vector<T>> outgoing) {
  std::vector<T> all;
  for (const std::vector<T>& part : all_to_all(comm, std::move(outgoing))) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace

Quotient::Quotient(graph::Subdomain original)
    : original_(original), components_(graph::find_free_end_components(original)) {
  analyse();
  if (!unbounded_state_) build(hand_exits_to_leaders());
}

void Quotient::analyse() {
  const mdp::Block& block = original_.block;
  unbounded_state_ = original_.first_state_where([&](Index state) {
    return block.any_row(
        state, [&](Index row) { return block.cost[row] < 0 && block.is_self_loop(state, row); });
  });
  if (unbounded_state_) return;

  const Digraph steps(original_, graph::distinct_transitions(block),
                      Digraph::Direction::to_predecessors);
  const std::vector<bool> can_stop = steps.reached_from([&](Index state) {
    return components_.leader[state] != none || block.any_row(state, [&](Index row) {
      return block.cost[row] == 0 && block.is_self_loop(state, row);
    });
  });
  unbounded_state_ = original_.first_state_where([&](Index state) { return !can_stop[state]; });
  meets_a_cost_ = steps.reached_from([&](Index state) {
    return block.any_row(
        state, [&](Index row) { return block.cost[row] != 0 && !block.is_self_loop(state, row); });
  });
  for (const Index state : block.all_states()) {
    if (!meets_a_cost_[state]) components_.leader[state] = none;
  }
}

Quotient::Handover Quotient::hand_exits_to_leaders() {
  const mdp::Block& block = original_.block;
  const graph::Halo& halo = original_.halo();
  Comm& comm = original_.comm();
  std::vector<std::vector<Exit>> exits(comm.size());
  std::vector<std::vector<Step>> steps(comm.size());
  for (const Index state : block.all_states()) {
    const Index leader = components_.leader[state];
    if (leader == none) continue;
    const int rank = halo.owner(leader);
    for (const Index row : block.rows_of(state)) {
      if (components_.inside[row] || block.is_self_loop(state, row)) continue;
      exits[rank].push_back({leader, block.first_state + state, block.action[row],
                             block.transitions_of(row).size(), block.cost[row]});
      for (const Index k : block.transitions_of(row)) {
        steps[rank].push_back({halo.state_at(block.next_slot[k]), block.probability[k]});
      }
    }
  }
  return {trade(comm, std::move(exits)), trade(comm, std::move(steps))};
}

void Quotient::end_row(Index origin, Index action, double cost) {
  origin_.push_back(origin);
  sharing_.end_last_row(model_, action, cost);
}

void Quotient::copy_rows(Index state) {
  const mdp::Block& block = original_.block;
  for (const Index row : block.rows_of(state)) {
    if (!block.is_self_loop(state, row)) {
      for (const Index k : block.transitions_of(row)) {
        model_.add_transition(original_.halo().state_at(block.next_slot[k]), block.probability[k]);
      }
    } else if (block.cost[row] != 0) {
      continue;
    }
    end_row(none, block.action[row], block.cost[row]);
  }
}

void Quotient::build(const Handover& handover) {
  const mdp::Block& block = original_.block;
  model_.total_states = block.total_states;
  model_.first_state = block.first_state;
  model_.next_state.reserve(block.transitions() + handover.steps.size());
  model_.probability.reserve(block.transitions() + handover.steps.size());

  std::vector<std::pair<const Exit*, const Step*>> by_leader;
  const Step* steps = handover.steps.data();
  for (const Exit& exit : handover.exits) {
    by_leader.emplace_back(&exit, steps);
    steps += exit.transitions;
  }
  std::ranges::sort(by_leader, {},
                    [](const auto& entry) { return std::pair{entry.first->leader, entry.first}; });

  auto next = by_leader.begin();
  for (const Index state : block.all_states()) {
    const Index leader = components_.leader[state];
    if (!meets_a_cost_[state]) {
      Index row = block.first_row[state];
      while (block.cost[row] != 0) ++row;
      end_row(none, block.action[row], 0);
    } else if (leader == none) {
      copy_rows(state);
    } else if (leader != block.first_state + state) {
      model_.add_transition(leader, 1);
      end_row(none, mdp::no_action, 0);
    } else {
      end_row(none, mdp::no_action, 0);
      for (; next != by_leader.end() && next->first->leader == leader; ++next) {
        const auto [exit, first_step] = *next;
        for (const Step& step : std::span{first_step, first_step + exit->transitions}) {
          model_.add_transition(step.next, step.chance);
        }
        end_row(exit->state, exit->action, exit->cost);
      }
    }
    model_.end_state();
  }
}

std::vector<Index> Quotient::lift(const mdp::Block& quotient, std::span<const Index> policy) {
  const mdp::Block& block = original_.block;
  const graph::Halo& halo = original_.halo();
  struct Choice {
    Index state, action;
  };
  std::vector<std::vector<Choice>> chosen(original_.comm().size());
  std::vector<Index> actions(block.states());
  for (const Index state : block.all_states()) {
    actions[state] = quotient.action[policy[state]];
    if (components_.leader[state] == none) continue;
    if (const Index origin = origin_[policy[state]]; origin != none) {
      chosen[halo.owner(origin)].push_back({origin, actions[state]});
    }
    // Any row inside will do for a component that the policy stays in.
    Index row = block.first_row[state];
    while (!components_.inside[row]) ++row;
    actions[state] = block.action[row];
  }

  constexpr Index no_row = -1;
  constexpr double before_all_others = -1;
  std::vector<Digraph::Message> leaving;
  for (const Choice& exit : trade(original_.comm(), std::move(chosen))) {
    actions[exit.state - block.first_state] = exit.action;
    leaving.push_back({exit.state - block.first_state, no_row, before_all_others});
  }
  if (!original_.group().any(!leaving.empty())) return actions;
  std::vector<bool> directed(block.states());
  const auto inside = [&](Index, Index row) { return components_.inside[row]; };
  Digraph(original_, graph::transitions_where(block, inside), Digraph::Direction::to_predecessors)
      .propagate(std::move(leaving), [&](const Digraph::Message& message) -> std::optional<double> {
        if (directed[message.state]) return std::nullopt;
        directed[message.state] = true;
        if (message.row != no_row) actions[message.state] = block.action[message.row];
        return message.value + 1;
      });
  return actions;
}

}  // namespace dist::vi
