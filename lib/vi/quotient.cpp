#include "vi/quotient.hpp"

namespace dist::vi {
namespace {

constexpr Index none = EndComponents::none;

template <class T>
std::vector<T> trade(Comm& comm, std::vector<std::vector<T>> outgoing) {
  std::vector<T> all;
  for (const std::vector<T>& part : all_to_all(comm, std::move(outgoing))) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace

Quotient::Quotient(Exchange& original)
    : original_(original), components_(find_free_end_components(original)) {
  build(hand_exits_to_leaders());
}

Quotient::Handover Quotient::hand_exits_to_leaders() {
  const mdp::Model& model = original_.model();
  const Halo& halo = original_.halo();
  Comm& comm = original_.comm();
  std::vector<std::vector<Exit>> exits(comm.size());
  std::vector<std::vector<Step>> steps(comm.size());
  for (Index state = 0; state < model.states(); ++state) {
    const Index leader = components_.leader[state];
    if (leader == none) continue;
    const int rank = halo.owner(leader);
    for (Index row = model.first_row[state]; row < model.first_row[state + 1]; ++row) {
      if (components_.inside[row] || is_self_loop(original_, state, row)) continue;
      const Index begin = model.first_transition[row], end = model.first_transition[row + 1];
      exits[rank].push_back(
          {leader, model.first_state + state, model.action[row], end - begin, model.payoff[row]});
      for (Index k = begin; k < end; ++k) {
        steps[rank].push_back({halo.state_at(model.next_state[k]), model.probability[k]});
      }
    }
  }
  return {trade(comm, std::move(exits)), trade(comm, std::move(steps))};
}

void Quotient::end_row(Index origin, Index action, double cost) {
  origin_.push_back(origin);
  model_.end_row(action, cost);
}

void Quotient::copy_rows(Index state) {
  const mdp::Model& model = original_.model();
  for (Index row = model.first_row[state]; row < model.first_row[state + 1]; ++row) {
    if (!is_self_loop(original_, state, row)) {
      for (Index k = model.first_transition[row]; k < model.first_transition[row + 1]; ++k) {
        model_.add_transition(original_.halo().state_at(model.next_state[k]), model.probability[k]);
      }
    } else if (model.payoff[row] != 0) {
      continue;
    }
    end_row(none, model.action[row], model.payoff[row]);
  }
}

void Quotient::build(const Handover& handover) {
  const mdp::Model& model = original_.model();
  model_.total_states = model.total_states;
  model_.first_state = model.first_state;
  model_.next_state.reserve(model.transitions() + handover.steps.size());
  model_.probability.reserve(model.transitions() + handover.steps.size());

  std::vector<std::pair<const Exit*, const Step*>> by_leader;
  const Step* steps = handover.steps.data();
  for (const Exit& exit : handover.exits) {
    by_leader.emplace_back(&exit, steps);
    steps += exit.transitions;
  }
  std::ranges::sort(by_leader, {},
                    [](const auto& entry) { return std::pair{entry.first->leader, entry.first}; });

  auto next = by_leader.begin();
  for (Index state = 0; state < model.states(); ++state) {
    const Index leader = components_.leader[state];
    if (leader == none) {
      copy_rows(state);
    } else if (leader != model.first_state + state) {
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

std::vector<Index> Quotient::lift(const mdp::Model& quotient, std::span<const Index> policy) {
  const mdp::Model& model = original_.model();
  const Halo& halo = original_.halo();
  struct Order {
    Index state, action;
  };
  std::vector<std::vector<Order>> orders(original_.comm().size());
  std::vector<Index> actions(model.states());
  for (Index state = 0; state < model.states(); ++state) {
    actions[state] = quotient.action[policy[state]];
    if (components_.leader[state] == none) continue;
    if (const Index origin = origin_[policy[state]]; origin != none) {
      orders[halo.owner(origin)].push_back({origin, actions[state]});
    }
    // Any row inside will do for a component that the policy stays in.
    Index row = model.first_row[state];
    while (!components_.inside[row]) ++row;
    actions[state] = model.action[row];
  }

  constexpr Index no_row = -1;
  constexpr double before_all_others = -1;
  std::vector<Digraph::Note> leaving;
  for (const Order& order : trade(original_.comm(), std::move(orders))) {
    actions[order.state - model.first_state] = order.action;
    leaving.push_back({order.state - model.first_state, no_row, before_all_others});
  }
  std::vector<bool> directed(model.states());
  const auto inside = [&](Index, Index row) { return components_.inside[row]; };
  Digraph(original_, transitions_where(original_, inside), Digraph::Direction::to_predecessors)
      .flood(std::move(leaving), [&](const Digraph::Note& note) -> std::optional<double> {
        if (directed[note.state]) return std::nullopt;
        directed[note.state] = true;
        if (note.row != no_row) actions[note.state] = model.action[note.row];
        return note.value + 1;
      });
  return actions;
}

}  // namespace dist::vi
