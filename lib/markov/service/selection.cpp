#include "markov/service/selection.hpp"

#include <cmath>

#include "markov/model/implicit/implicit_rows.hpp"

namespace dist::problem {

markov::Model select_rows(const markov::Model& model, Range states, std::span<const double> payoffs,
                          const std::vector<bool>& terminal) {
  if (const auto& rows = model.implicit) {
    return markov::implicit_model(
        model.total_states,
        {std::make_shared<markov::Menus>(rows->menus->part(states, terminal)), rows->costs});
  }
  markov::Model part{.total_states = model.total_states,
                     .first_state = static_cast<Index>(states.begin),
                     .is_validated = true};
  const bool shares = !model.distribution.empty();
  // Pages that stay untouched cost nothing, and growing would copy.
  const Index most_rows = model.first_row[states.end - model.first_state] -
                          model.first_row[states.begin - model.first_state];
  part.action.reserve(most_rows);
  part.payoff.reserve(most_rows);
  (shares ? part.distribution : part.first_transition).reserve(most_rows + 1);
  std::vector<Index> copy_of(shares ? model.first_transition.size() : 0, -1);
  const auto end_distribution = [&] {
    part.first_transition.push_back(part.transitions());
    return static_cast<Index>(part.first_transition.size()) - 2;
  };
  const auto add_row = [&](Index action, double payoff, Index distribution) {
    part.action.push_back(action);
    part.payoff.push_back(payoff);
    if (shares) part.distribution.push_back(distribution);
  };
  for (Index state = part.first_state; state < states.end; part.end_state(), ++state) {
    const Index own = state - model.first_state;
    if (!terminal.empty() && terminal[own]) {
      part.add_transition(state, 1);
      add_row(markov::no_action, 0, end_distribution());
      continue;
    }
    for (const Index row : model.rows_of(own)) {
      if (!std::isfinite(payoffs[row])) continue;
      Index unshared = -1;
      Index& copy = shares ? copy_of[model.distribution[row]] : unshared;
      if (copy < 0) {
        const auto [first, last] = model.transitions_of(row);
        part.next_state.append({&model.next_state[first], model.next_state.data() + last});
        part.probability.append({&model.probability[first], model.probability.data() + last});
        copy = end_distribution();
      }
      add_row(model.action[row], payoffs[row], copy);
    }
  }
  return part;
}

}  // namespace dist::problem
