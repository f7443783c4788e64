#include "markov/solve/long_run/classes.hpp"

namespace dist::markov {

Classes::Classes(const Block& graph)
    : graph_(graph),
      is_chain_(!graph.group().any(graph.rows() != graph.states())),
      components_(maximal_end_components(graph)),
      class_of_(graph.states(), none) {
  const std::vector<Index>& leader_of = components_.leader;
  const auto repeats = [&](Index state) {
    return state > 0 && leader_of[state] == leader_of[state - 1];
  };
  for (const Index state : graph.all_states()) {
    if (leader_of[state] != none && !repeats(state)) leaders_.push_back(leader_of[state]);
  }
  std::ranges::sort(leaders_);
  leaders_.erase(std::unique(leaders_.begin(), leaders_.end()), leaders_.end());
  for (const Index state : graph.all_states())
    class_of_[state] = repeats(state) ? class_of_[state - 1] : led_by(leader_of[state]);
  members_ = Lists<Index>(all().size(), [&](const auto& add) {
    for (const Index state : graph.all_states()) {
      if (of(state) != none) add(of(state), state);
    }
  });
  for (const Index k : all()) sizes_.push_back(static_cast<Index>(members(k).size()));
  combine(sizes_, std::plus{});
}

Index Classes::led_by(Index leader) const {
  const auto found = std::ranges::lower_bound(leaders_, leader);
  return found != leaders_.end() && *found == leader ? static_cast<Index>(found - leaders_.begin())
                                                     : none;
}

}  // namespace dist::markov
