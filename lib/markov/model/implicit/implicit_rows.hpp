#pragma once

#include <memory>

#include "markov/model/implicit/menu_costs.hpp"

namespace dist::markov {

// The rows of a block in which a choice is followed by a shock, with nothing stored for each.
// Every state has one for each action, in order, whether it is available or not. A terminal state's
// first row stays put, and its others are unavailable.
struct ImplicitRows {
  std::shared_ptr<const Menus> menus;
  std::shared_ptr<const MenuCosts> costs;

  Index state_of(Index row) const { return row / menus->actions(); }
  Index action_of(Index row) const {
    return menus->is_terminal(state_of(row)) ? no_action : row % menus->actions();
  }
  Index distribution_of(Index row) const {
    return menus->distribution(state_of(row), row % menus->actions());
  }
  // Infinite if it is unavailable.
  double cost(Index state, Index action) const {
    if (menus->is_terminal(state)) return action == 0 ? 0 : infinity;
    if (menus->distribution(state, action) == Menus::none) return infinity;
    return costs->cost(menus->range().begin + state, action);
  }
  double least_cost(Index state) const;
  bool is_absorbing(Index state) const;

  // Calls visit(next state, probability) for an available row.
  template <class Visit>
  void for_each_transition(Index row, const Visit& visit) const {
    const Index distribution = distribution_of(row);
    if (distribution != Menus::none) return menus->shock().for_each_entry(distribution, visit);
    visit(static_cast<Index>(menus->range().begin + state_of(row)), 1.0);
  }
};

Model implicit_model(Index total_states, ImplicitRows rows);

// A model that stores the available rows, or only the one that is `chosen` for each state. It is
// for the methods that search a graph. Rows of one distribution share its transitions.
Model listed_rows(Index total_states, const ImplicitRows& rows, std::span<const Index> chosen = {});
// At most how much memory all of them take.
double listed_bytes(const ImplicitRows& rows);

}  // namespace dist::markov
