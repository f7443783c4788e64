#pragma once

#include <algorithm>
#include <span>

#include "base/bounds.hpp"
#include "base/interval.hpp"
#include "markov/model/implicit/implicit_rows.hpp"
#include "parallel/layout/layout.hpp"

namespace dist::markov {

// What the solvers read: a view of a Model in which payoffs are costs and next states are the slots
// of a Layout. Both may lie outside the model, so that one constant model serves many solves.
struct Block {
  // Until link(), the slots are the numbers of all states.
  explicit Block(const Model& model)
      : total_states(model.total_states),
        first_state(model.first_state),
        slots{model.first_state, model.total_states},
        first_row(model.first_row),
        first_transition(model.first_transition),
        distribution(model.distribution),
        action(model.action),
        next_slot(model.next_state),
        cost(model.payoff),
        probability(model.probability),
        implicit(model.implicit.get()),
        cost_sign(implicit != nullptr ? implicit->costs->sign() : 1) {}

  Index total_states, first_state;
  Slots slots;
  std::span<const Index> first_row, first_transition, distribution, action, next_slot;
  std::span<const double> cost, probability;
  // Implicit rows read every state's value, so their slots are the states' numbers. Their costs
  // have this sign, unless `cost` takes their place.
  const ImplicitRows* implicit;
  double cost_sign;
  Layout* layout = nullptr;

  ExchangeKind exchange_for(ExchangeKind wanted) const {
    return implicit != nullptr && wanted == ExchangeKind::halo ? ExchangeKind::allgather : wanted;
  }

  void link(Layout& to) {
    layout = &to;
    slots = to.slots();
  }
  Group& group() const { return layout->group(); }
  Comm& comm() const { return group().comm(); }
  Index state_at(Index slot) const { return layout != nullptr ? layout->state_at(slot) : slot; }

  Index states() const { return static_cast<Index>(first_row.size()) - 1; }
  Index rows() const {
    if (implicit != nullptr) return first_row.back();
    return distribution.empty() ? distributions() : static_cast<Index>(distribution.size());
  }
  Index transitions() const { return static_cast<Index>(probability.size()); }
  Index distributions() const { return static_cast<Index>(first_transition.size()) - 1; }
  Range range() const { return {first_state, first_state + states()}; }
  Index slot_of(Index state) const { return slots.first_own + state; }

  Indices all_states() const { return {0, states()}; }
  Indices rows_of(Index state) const { return {first_row[state], first_row[state + 1]}; }
  Index distribution_of(Index row) const { return distribution.empty() ? row : distribution[row]; }
  Indices transitions_of(Index row) const {
    const Index own = distribution_of(row);
    return {first_transition[own], first_transition[own + 1]};
  }

  // These three take implicit rows too, as do the tests of a state below.
  Index action_of(Index row) const {
    return implicit != nullptr ? implicit->action_of(row) : action[row];
  }
  double cost_of(Index state, Index row) const {
    return implicit != nullptr ? cost_sign * implicit->cost(state, row - first_row[state])
                               : cost[row];
  }
  // Calls visit(slot, probability).
  template <class Visit>
  void for_each_transition(Index row, const Visit& visit) const {
    if (implicit != nullptr) return implicit->for_each_transition(row, visit);
    for (const Index k : transitions_of(row)) visit(next_slot[k], probability[k]);
  }

  std::span<const Index> successors_of_row(Index row) const {
    return next_slot.subspan(transitions_of(row).first, transitions_of(row).size());
  }
  // Of all the state's rows, which must not be shared.
  std::span<const Index> successors(Index state) const {
    return {next_slot.data() + first_transition[first_row[state]],
            next_slot.data() + first_transition[first_row[state + 1]]};
  }

  // For states in an order that is all over the memory: fetches what the coming ones will read.
  template <class T>
  void prefetch_successors(std::span<const Index> order, std::size_t place,
                           const T* by_slot) const {
    constexpr std::size_t lead = 4;
    if (place + 4 * lead >= order.size()) return;
    __builtin_prefetch(&first_row[order[place + 4 * lead]]);
    __builtin_prefetch(&first_transition[first_row[order[place + 3 * lead]]]);
    __builtin_prefetch(successors(order[place + 2 * lead]).data());
    for (const Index next : successors(order[place + lead])) __builtin_prefetch(by_slot + next);
  }

  Index longest_row() const {
    if (implicit != nullptr) return implicit->menus->shock().longest_row();
    Index longest = 0;
    for (Index d = 0; d < distributions(); ++d)
      longest = std::max(longest, first_transition[d + 1] - first_transition[d]);
    return longest;
  }

  // A row without transitions ends the process. Only the solver makes such rows.
  bool stops(Index row) const { return implicit == nullptr && transitions_of(row).size() == 0; }
  bool is_self_loop(Index state, Index row) const {
    const Indices transitions = transitions_of(row);
    return transitions.size() == 1 && next_slot[transitions.first] == slot_of(state);
  }
  template <class Test>
  bool any_row(Index state, const Test& test) const {
    for (const Index row : rows_of(state)) {
      if (test(row)) return true;
    }
    return false;
  }
  // Such a state is worth its least cost for ever.
  bool is_absorbing(Index state) const {
    if (implicit != nullptr) return implicit->is_absorbing(state);
    return !any_row(state, [&](Index row) { return !is_self_loop(state, row); });
  }
  double least_cost(Index state) const {
    if (implicit != nullptr) return implicit->least_cost(state);
    double least = infinity;
    for (const Index row : rows_of(state)) least = std::min(least, cost[row]);
    return least;
  }

  // Consecutive states that read no remote value, so that work on them can overlap an exchange.
  // Both ends are multiples of 4.
  Indices interior() const {
    if (!distribution.empty() || implicit != nullptr) return {};
    const auto states_before = [&](std::int64_t transition) {
      const auto starts_before = [&](Index row) { return first_transition[row] < transition; };
      return static_cast<Index>(std::ranges::partition_point(first_row, starts_before) -
                                first_row.begin());
    };
    const Index first = (states_before(layout->quiet().begin) + 3) / 4 * 4;
    const Index last = (states_before(layout->quiet().end) - 1) / 4 * 4;
    return first < last ? Indices{first, last} : Indices{};
  }

  // Collective. Fills the remote slots of `values`, and calls work(states) for all of the block's
  // states: for the interior while the values travel, and for the others once they have come.
  template <class Values, class Work>
  void share_and_work(Values& values, const Work& work) const {
    const Indices inner = interior();
    layout->share(values, [&] {
      if (inner.size() > 0) work(inner);
    });
    if (inner.first > 0) work(Indices{0, inner.first});
    work(Indices{inner.last, states()});
  }

  // Collective. The state in each slot, also where the layout does not know its ghosts' numbers.
  Buffer<Index> numbers_of_slots() const {
    Buffer<Index> numbers(slots.count);
    for (const Index state : all_states()) numbers[slot_of(state)] = first_state + state;
    layout->share(numbers);
    return numbers;
  }

  // Collective. Follows a pass over the states; see Group::allow_stop().
  void allow_stop() const { group().allow_stop(1 + total_states / comm().size()); }

  // Collective. The lowest-numbered state of the whole model that passes the test.
  template <class Test>
  std::optional<Index> first_state_where(const Test& test) const {
    Index state = 0;
    while (state < states() && !test(state)) ++state;
    const double first = group().min(state < states() ? first_state + state : infinity);
    if (first == infinity) return std::nullopt;
    return static_cast<Index>(first);
  }
};

}  // namespace dist::markov
