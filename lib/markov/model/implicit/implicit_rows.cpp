#include "markov/model/implicit/implicit_rows.hpp"

#include "markov/model/builder.hpp"

namespace dist::markov {

double ImplicitRows::least_cost(Index state) const {
  if (menus->is_terminal(state)) return 0;
  const MenuCosts::List list = costs->list_of(menus->range().begin + state);
  double least = infinity;
  if (list.least != nullptr && !costs->is_shared()) {
    for (const Index chunk : list.chunks) least = std::min(least, list.least[chunk]);
    return least;
  }
  for (Index action = 0; action < menus->actions(); ++action)
    least = std::min(least, cost(state, action));
  return least;
}

bool ImplicitRows::is_absorbing(Index state) const {
  for (Index action = 0; action < menus->actions(); ++action) {
    const Index distribution = menus->distribution(state, action);
    if (distribution == Menus::none || cost(state, action) == infinity) continue;
    if (menus->length_of(distribution) > 1) return false;
    Index reached = 0;
    menus->shock().for_each_entry(distribution, [&](Index next, double) { reached = next; });
    if (reached != menus->range().begin + state) return false;
  }
  return true;
}

Model implicit_model(Index total_states, ImplicitRows rows) {
  const Range states = rows.menus->range();
  Model model{.total_states = total_states,
              .first_state = static_cast<Index>(states.begin),
              .is_validated = true};
  model.first_row.resize(states.size() + 1);
  for (Index state = 0; state <= states.size(); ++state)
    model.first_row[state] = state * rows.menus->actions();
  model.implicit = std::make_shared<ImplicitRows>(std::move(rows));
  return model;
}

Model listed_rows(Index total_states, const ImplicitRows& rows, std::span<const Index> chosen) {
  const Menus& menus = *rows.menus;
  Model model{.total_states = total_states,
              .first_state = static_cast<Index>(menus.range().begin),
              .is_validated = true};
  std::vector<Index> copy_of(menus.shock().rows(), -1);
  for (Index state = 0; state < menus.range().size(); model.end_state(), ++state) {
    const Index first = state * menus.actions();
    const Indices actions = chosen.empty()
                                ? Indices{0, menus.actions()}
                                : Indices{chosen[state] - first, chosen[state] - first + 1};
    for (const Index action : actions) {
      const double cost = rows.cost(state, action);
      if (cost == infinity) continue;
      const Index distribution = menus.distribution(state, action);
      const bool is_terminal = distribution == Menus::none;
      Index unshared = -1;
      Index& copy = is_terminal ? unshared : copy_of[distribution];
      if (copy < 0) {
        const std::int64_t length = is_terminal ? 1 : menus.length_of(distribution);
        check_index_limits("", {.transitions = model.transitions() + length}, 1);
        copy = static_cast<Index>(model.first_transition.size()) - 1;
        rows.for_each_transition(
            first + action, [&](Index next, double chance) { model.add_transition(next, chance); });
        model.end_row();
      }
      model.action.push_back(is_terminal ? no_action : action);
      model.payoff.push_back(rows.costs->sign() * cost + 0.0);
      model.distribution.push_back(copy);
    }
  }
  return model;
}

double listed_bytes(const ImplicitRows& rows) {
  const Menus& menus = *rows.menus;
  double transitions = 0;
  for (Index row = 0; row < menus.shock().rows(); ++row) transitions += menus.length_of(row);
  return 16.0 * static_cast<double>(menus.range().size() * menus.actions()) + 12 * transitions;
}

}  // namespace dist::markov
