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
  std::vector<Index> states;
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
      goals.states.push_back(state);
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

  Digraph::Layers layers(model.states());
  graph.search_from(goals.states, layers);

  // Some states may lead only to worse ends. What is left after those keeps its own order.
  std::vector<Index> other_ends;
  for (Index state = 0; state < model.states(); ++state) {
    if (layers.is_found[state] == 0 && mdp::is_absorbing(model, exchange.slots(), state)) {
      other_ends.push_back(state);
    }
  }
  graph.search_from(other_ends, layers);
  const auto [reached, depths] = exchange.sum(std::ssize(layers.states), layers.depth_sum);
  for (Index state = 0; state < model.states(); ++state) layers.add(state);
  layers.end_round();

  constexpr double least_mean_depth = 16;
  const bool pays = 2 * reached >= model.total_states && depths >= least_mean_depth * reached;
  if (!pays && criterion != Criterion::total) return std::nullopt;
  return GoalOrder{std::move(layers.states), std::move(layers.round_ends), goals.cost};
}

void estimate_values(Iterate& iterate, const GoalOrder& order) {
  Exchange& exchange = iterate.exchange();
  // An estimate of the bias needs a horizon, however long.
  const double discount = iterate.criterion() == Criterion::average ? 1 - 1e-5 : iterate.discount();
  const auto sweep = [&](std::span<const Index> states, Range part) {
    mdp::sweep_in_place(exchange.model(), exchange.slots(), states, part, discount,
                        iterate.surcharge(), iterate.slots());
  };
  std::ranges::fill(iterate.values(), std::nan(""));
  for (Index state = 0; state < exchange.model().states(); ++state) {
    if (mdp::is_absorbing(exchange.model(), exchange.slots(), state)) sweep({&state, 1}, {0, 1});
  }
  exchange.share(iterate.slots());
  std::int64_t begin = 0;
  for (const std::int64_t end : order.round_ends) {
    sweep(order.states, {begin, end});
    exchange.share_only(std::span{order.states}.subspan(begin, end - begin), iterate.slots());
    begin = end;
  }
}

}  // namespace dist::vi
