#include "vi/ordering.hpp"

#include <cmath>

#include "mdp/in_place.hpp"
#include "vi/digraph.hpp"

namespace dist::vi {
namespace {

// Each row's likeliest step to another state: far fewer edges than transitions, and those that
// the order should follow.
Scratch<Digraph::Transition> likeliest_transitions(const mdp::Model& model, mdp::Slots slots) {
  Scratch<Digraph::Transition> likeliest(model.rows() + std::size_t{1});
  std::size_t count = 0;
  for (Index state = 0; state < model.states(); ++state) {
    const Index self = slots.first_own + state;
    Index last = self;
    for (Index row = model.first_row[state]; row < model.first_row[state + 1]; ++row) {
      Index best = self;
      double best_chance = 0;
      for (Index k = model.first_transition[row]; k < model.first_transition[row + 1]; ++k) {
        const Index next = model.next_state[k];
        const double chance = next == self ? 0.0 : model.probability[k];
        best = chance > best_chance ? next : best;
        best_chance = std::max(best_chance, chance);
      }
      likeliest[count] = {state, row, best};
      count += static_cast<std::size_t>(best != self && best != last);
      last = best;
    }
  }
  likeliest.resize(count);
  return likeliest;
}

struct Goals {
  double cost = mdp::infinity;
  std::vector<Digraph::Note> states;
};

Goals find_goals(Exchange& exchange, Criterion criterion) {
  const mdp::Model& model = exchange.model();
  const auto holds = [&](Index state, Index row) {
    if (criterion == Criterion::total) return model.is_empty(row);
    for (Index k = model.first_transition[row]; k < model.first_transition[row + 1]; ++k) {
      if (model.next_state[k] == exchange.slots().first_own + state) {
        return model.probability[k] >= 0.5;
      }
    }
    return false;
  };
  // Nobody wants to stay in a dear state, or by a dear action.
  Scratch<double> least(model.states());
  mdp::Interval range;
  double sum = 0;
  for (Index state = 0; state < model.states(); ++state) {
    least[state] = mdp::least_cost(model, state);
    range.include(least[state]);
    sum += least[state];
  }
  const double too_dear =
      exchange.sum(sum) / model.total_states + exchange.hull(range).width() / 10;

  Goals goals{criterion == Criterion::total ? 0 : too_dear};
  for (Index state = 0; state < model.states(); ++state) {
    const double dearest = criterion == Criterion::total ? 0 : std::min(goals.cost, least[state]);
    if (least[state] > dearest) continue;
    for (Index row = model.first_row[state]; row < model.first_row[state + 1]; ++row) {
      if (model.payoff[row] > dearest || !holds(state, row)) continue;
      if (model.payoff[row] < goals.cost) goals.states.clear();
      goals.cost = model.payoff[row];
      goals.states.push_back({state, 0, 0});
    }
  }
  const double cheapest = exchange.min(goals.states.empty() ? mdp::infinity : goals.cost);
  return goals.cost == cheapest ? goals : Goals{cheapest};
}

}  // namespace

std::optional<GoalOrder> order_from_goals(Exchange& exchange, Criterion criterion) {
  const mdp::Model& model = exchange.model();
  Goals goals = find_goals(exchange, criterion);
  if (goals.cost == mdp::infinity) return std::nullopt;
  // Without a discount, a state that the search misses has no finite estimate.
  const Digraph graph(exchange,
                      criterion == Criterion::total
                          ? all_transitions(exchange)
                          : likeliest_transitions(model, exchange.slots()),
                      Digraph::Direction::to_predecessors);

  GoalOrder order{.goal_cost = goals.cost};
  order.states.reserve(model.states());
  Scratch<std::uint8_t> placed(model.states(), 0);
  double depth_sum = 0;
  const auto place_from = [&](std::vector<Digraph::Note> seeds) {
    graph.flood(
        std::move(seeds),
        [&](const Digraph::Note& note) -> std::optional<double> {
          if (placed[note.state] != 0) return std::nullopt;
          placed[note.state] = 1;
          order.states.push_back(note.state);
          depth_sum += note.value;
          return note.value + 1;
        },
        [&] { order.round_ends.push_back(order.states.size()); });
  };
  place_from(std::move(goals.states));

  // Some states may lead only to worse ends. What is left after those keeps its own order.
  std::vector<Digraph::Note> other_ends;
  for (Index state = 0; state < model.states(); ++state) {
    if (placed[state] == 0 && mdp::is_absorbing(model, exchange.slots(), state)) {
      other_ends.push_back({state, 0, 0});
    }
  }
  place_from(std::move(other_ends));
  const auto [reached, depths] = exchange.sum(std::ssize(order.states), depth_sum);
  for (Index state = 0; state < model.states(); ++state) {
    if (placed[state] == 0) order.states.push_back(state);
  }
  order.round_ends.push_back(order.states.size());

  constexpr double least_mean_depth = 16;
  const bool pays = 2 * reached >= model.total_states && depths >= least_mean_depth * reached;
  if (!pays && criterion != Criterion::total) return std::nullopt;
  return order;
}

void estimate_values(Iterate& iterate, const GoalOrder& order) {
  Exchange& exchange = iterate.exchange();
  // An estimate of the bias needs a horizon, however long.
  const double discount = iterate.criterion() == Criterion::average ? 1 - 1e-5 : iterate.discount();
  const auto sweep = [&](std::span<const Index> states) {
    mdp::sweep_in_place(exchange.model(), exchange.slots(), states, discount, iterate.surcharge(),
                        iterate.slots());
  };
  std::ranges::fill(iterate.values(), std::nan(""));
  for (Index state = 0; state < exchange.model().states(); ++state) {
    if (mdp::is_absorbing(exchange.model(), exchange.slots(), state)) sweep({&state, 1});
  }
  std::size_t begin = 0;
  for (const std::size_t end : order.round_ends) {
    exchange.share(iterate.slots());
    sweep(std::span{order.states}.subspan(begin, end - begin));
    begin = end;
  }
}

}  // namespace dist::vi
