#include "markov/solve/certificates/shortest_path.hpp"

namespace dist::markov {

ShortestPath::ShortestPath(const Block& original) {
  const auto is_free = [&](Index row) { return original.cost[row] == 0; };
  const auto has_row = [&](Index state, bool is_loop, const auto& test) {
    return original.any_row(state, [&](Index row) {
      return test(row) && original.is_self_loop(state, row) == is_loop;
    });
  };
  unbounded_state = original.first_state_where([&](Index state) {
    return has_row(state, true, [&](Index row) { return original.cost[row] < 0; });
  });
  if (unbounded_state) return;

  EndComponents components = find_end_components(original, is_free);
  {
    const BackwardSearch search(original, distinct_transitions(original));
    const std::vector<bool> can_stop = search.reaches([&](Index state) {
      return components.leader[state] != EndComponents::none || has_row(state, true, is_free);
    });
    unbounded_state = original.first_state_where([&](Index state) { return !can_stop[state]; });
    if (unbounded_state) return;
    meets_a_cost =
        search.reaches([&](Index state) { return has_row(state, false, std::not_fn(is_free)); });
  }
  for (const Index state : original.all_states()) {
    if (!meets_a_cost[state]) components.leader[state] = EndComponents::none;
  }

  const auto fate_of = [&](Index state, Index row) {
    using enum Quotient::Fate;
    if (!meets_a_cost[state]) return is_free(row) ? stop : drop;
    const Index leader = components.leader[state];
    if (components.inside[row]) return leader == original.first_state + state ? stop : drop;
    if (!original.is_self_loop(state, row)) return keep;
    return is_free(row) && leader == EndComponents::none ? stop : drop;
  };
  quotient.emplace(original, components, fate_of, Numbering::ascending);
}

}  // namespace dist::markov
