// What a Model tells of its rows, whether they are stored or implicit.

#include "markov/model/model.hpp"

#include "markov/model/implicit/implicit_rows.hpp"

namespace dist::markov {

Index Model::action_of(Index row) const {
  return implicit ? implicit->action_of(row) : action[row];
}

bool Model::is_available(Index row) const {
  if (!implicit) return true;
  const Index state = implicit->state_of(row);
  return implicit->cost(state, row - first_row[state]) < infinity;
}

std::optional<Index> Model::row_of(Index state, Index wanted) const {
  const auto [first, last] = rows_of(state);
  if (action_of(first) == no_action) return first;
  if (implicit) {
    const bool exists = 0 <= wanted && wanted < last - first && is_available(first + wanted);
    return exists ? std::optional(first + wanted) : std::nullopt;
  }
  const Index* found = std::lower_bound(&action[first], action.data() + last, wanted);
  if (found == action.data() + last || *found != wanted) return std::nullopt;
  return static_cast<Index>(found - action.data());
}

std::int64_t Model::nominal_transitions() const {
  if (implicit) return implicit->costs->transitions();
  std::int64_t count = distribution.empty() ? transitions() : 0;
  for (const Index own : distribution) count += first_transition[own + 1] - first_transition[own];
  return count;
}

}  // namespace dist::markov
