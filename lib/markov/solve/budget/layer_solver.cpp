#include "markov/solve/budget/layer_solver.hpp"

#include "markov/solve/certificates/least_weights.hpp"
#include "markov/solve/components/solve_component.hpp"

namespace dist::markov {

LayerSolver::LayerSolver(const BudgetEquations& equations, SolverContext& context)
    : given_(equations),
      graph_(equations.graph),
      context_(context),
      window_(graph_, equations.budget, exactly(equations.objective.staying)),
      policy_(graph_.first_row.begin(),
              graph_.first_row.begin() + (equations.wants_policy ? graph_.states() : 0)),
      layer_{.graph = graph_, .objective = equations.objective, .policy = policy_} {}

[[gnu::always_inline]] inline void LayerSolver::store(Index state, Bounds value) {
  Pair ends = pair_of(value);
  if (layer_.objective.graph_only && ends[1] > 0 && ends[0] < 1) ends = Pair{0, 1};
  const auto differs = ends != pair_of(layer_.values[state]);
  if ((differs[0] | differs[1]) == 0) return;
  layer_.values[state] = bounds_of(ends);
  window_.note_change(state);
}

// Collective.
void LayerSolver::publish() {
  if (graph_.comm().size() == 1) return;
  for (const Index ghost :
       graph_.layout->publish(window_.changes().subspan(published_), layer_.values))
    window_.note_change(ghost);
  published_ = window_.changes().size();
}

// Collective.
void LayerSolver::change_order(std::int64_t layer) {
  lacking_ = given_.budget.lacking(layer);
  if (!orders_.contains(lacking_)) {
    std::vector<std::uint8_t> is_held(graph_.states());
    for (const Index state : graph_.all_states())
      is_held[state] = given_.left[state] == 0 || (lacking_ == 0 && given_.right[state] != 0);
    const FreeOrder& order =
        orders_.try_emplace(lacking_, graph_, given_.budget, layer, is_held).first->second;
    // A step's widening covers such a weight, but a cycle magnifies it.
    const bool repeats = std::ranges::count(order.cycle_at, FreeOrder::loops) > 0;
    if ((graph_.group().any(repeats) || order.has_cycles || order.has_tangle) &&
        LeastWeights(layer_, context_).has_any()) {
      throw AgreedError(InputError("",
                                   "under a reward bound, a model with cycles that cost nothing "
                                   "needs probabilities above 1e-307",
                                   "raise the smaller ones, or leave them out"));
    }
  }
  order_ = &orders_.at(lacking_);
}

void LayerSolver::solve(std::int64_t layer) {
  const Budget& budget = given_.budget;
  const bool is_new_order = order_ == nullptr || budget.lacking(layer) != lacking_;
  if (is_new_order) change_order(layer);
  window_.open(layer, *order_);
  layer_.values = window_.values();
  published_ = 0;
  const std::int64_t spent = layer / budget.stride(budget.counters.size() - 1);
  spent_ = static_cast<double>(spent);
  if (is_new_order) {
    const double failure = layer_.objective.staying;
    for (const Index state : graph_.all_states()) {
      if (order_->place_of[state] < 0)
        store(state, exactly(lacking_ == 0 && given_.right[state] != 0 ? 1 - failure : failure));
    }
    publish();
  }
  for (const Indices places : order_->stages) {
    const auto stage = [&] { solve_stage(places); };
    order_->has_cycles ? graph_.group().separately(stage) : stage();
    publish();
  }
  if (order_->has_tangle) solve_tangle();
  window_.close();
  work_ += 16 + graph_.states() / 64 + 4 * std::ssize(budget.prices);
}

void LayerSolver::solve_stage(Indices places) {
  const Block graph = graph_;  // a private copy stays in registers across the stores
  const bool maximize = layer_.objective.maximize;
  const Bounds* const* sources = window_.sources();
  const Index* price_of = given_.budget.price_of.data();
  const Pair failure = pair_of(exactly(layer_.objective.staying));
  const double rounding = context_.rounding;
  for (Index place = window_.next_due(places); place < places.last;
       place = window_.next_due({place + 1, places.last})) {
    const Index state = order_->states[place], cycle = order_->cycle_at[place];
    if (!least_spent_.empty() && least_spent_[state] > spent_) continue;
    ++work_;
    if (cycle == FreeOrder::plain && !given_.wants_policy) {
      const auto bounds = [&](Index row) __attribute__((always_inline)) {
        const Bounds* source = sources[price_of[row]];
        return source == nullptr ? failure : row_bounds<false>(graph, source, row, 0, rounding);
      };
      Pair best = bounds(graph.first_row[state]);
      for (const Index row : Indices{graph.first_row[state] + 1, graph.first_row[state + 1]})
        best = maximize ? greater(best, bounds(row)) : lesser(best, bounds(row));
      store(state, bounds_of(best));
    } else if (cycle < 0) {
      store(state, backup_with_choice(state));
    } else {
      const Indices members = order_->cycles[cycle];
      const std::span<const Index> states = order_->members(members);
      require_room(graph_, states, context_);
      solve_members(rows_of(states, order_->place_of, members.first)
                        .link(graph_.group().alone(), {layer_.values, states}));
      place = members.last - 1;
    }
  }
}

// With `rows`, adds the row's transitions to other open states, which are number[slot] - first.
Exit LayerSolver::exit_of(Index state, Index row, ComponentRows* rows,
                          std::span<const Index> number, Index first) const {
  const Bounds* source = window_.sources()[given_.budget.price_of[row]];
  if (source == nullptr) return {0, 1, exactly(layer_.objective.staying)};
  if (source != layer_.values.data())
    return {0, 1, bounds_of(row_bounds<false>(graph_, source, row, 0, context_.rounding))};
  return split_row(layer_, state, row, context_.rounding, [&](Index slot, double chance) {
    if (rows != nullptr) rows->graph.add_transition(number[slot] - first, chance);
  });
}

// For a state whose only open successor, if any, is itself.
Bounds LayerSolver::backup_with_choice(Index state) {
  Best best(layer_.objective.maximize);
  for (const Index row : graph_.rows_of(state))
    best.offer(row, pair_of(exit_of(state, row, nullptr, {}, 0).value));
  return best.take(layer_, state);
}

// Opens the states, with the values of the layer above as guesses.
ComponentRows LayerSolver::rows_of(std::span<const Index> states, std::span<const Index> number,
                                   Index first) {
  for (const Index state : states) layer_.values[state] = open_with(layer_.values[state]);
  ComponentRows rows;
  for (const Index state : states) {
    for (const Index row : graph_.rows_of(state)) {
      rows.exits.push_back(exit_of(state, row, &rows, number, first));
      rows.graph.end_row();
    }
    rows.graph.end_state();
  }
  return rows;
}

// Collective over the component's ranks.
void LayerSolver::solve_members(const Component& component) {
  const std::span<const Index> states = component.origin.states;
  // The layer above is a good start for sweeps, so with many choices elimination waits its turn.
  constexpr Index many = 512;
  const bool sweeps_first =
      component.graph.group().any(component.graph.rows() > std::ssize(states) + many);
  std::int64_t& budget = context_.thresholds.least_elimination_budget;
  const std::int64_t usual = std::exchange(budget, sweeps_first ? 0 : budget);
  adopt(layer_, states, component.graph.first_row,
        solve_component(component, BackwardSearch(component.graph), layer_.objective, context_));
  budget = usual;
  for (const Index state : states) {
    // Iteration ends on other digits each time. Bounds that still hold let the readers rest.
    const Bounds value = layer_.values[state], before = window_.above()[state];
    const bool still_holds = hull(value, before) == before && before.width() <= 2 * value.width();
    layer_.values[state] = before;
    if (!still_holds) store(state, value);
  }
  work_ += 256 + 32 * std::ssize(states);
}

// Collective.
void LayerSolver::solve_tangle() {
  if (!graph_.group().any(window_.next_due(order_->tangle) < order_->tangle.last)) return;
  const std::span<const Index> states = order_->members(order_->tangle);
  Buffer<Index> number(graph_.slots.count);
  Layout layout = graph_.layout->restricted(states, number);
  const auto set_ghosts = [&](bool are_open) {
    for (Index ghost = graph_.states(); ghost < graph_.slots.count; ++ghost) {
      if (number[ghost] >= 0) layer_.values[ghost] = are_open ? open_value : window_.above()[ghost];
    }
  };
  set_ghosts(true);
  ComponentRows rows = agree(graph_.comm(), [&] {
    require_room(graph_, states, context_);
    return rows_of(states, number, 0);
  });
  set_ghosts(false);
  solve_members(
      {{std::move(rows.graph), std::move(layout)}, std::move(rows.exits), {layer_.values, states}});
  publish();
  work_ += 4096;
}

}  // namespace dist::markov
