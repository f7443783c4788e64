#include "vi/digraph.hpp"

#include <numeric>

namespace dist::vi {

Digraph::Digraph(Exchange& exchange, std::span<const Transition> transitions, Direction direction)
    : exchange_(exchange), first_edge_(exchange.model().states() + std::size_t{2}, 0) {
  struct Arc {
    Index from_global;
    Edge edge;
  };
  const Halo& halo = exchange.halo();
  const Range own = exchange.model().block();
  const auto arc_of = [&](const Transition& transition) {
    const auto state = static_cast<Index>(own.begin + transition.state);
    const Index next = halo.state_at(transition.next_slot);
    return direction == Direction::to_successors ? Arc{state, {next, transition.row}}
                                                 : Arc{next, {state, transition.row}};
  };

  // A counting sort. Counts go two places on, so that filling leaves each start in its place.
  const auto count = [&](const Arc& arc) { ++first_edge_[arc.from_global - own.begin + 2]; };
  const auto place = [&](const Arc& arc) {
    edges_[first_edge_[arc.from_global - own.begin + 1]++] = arc.edge;
  };
  std::vector<std::vector<Arc>> foreign(exchange.comm().size());
  for (const Transition& transition : transitions) {
    const Arc arc = arc_of(transition);
    if (own.contains(arc.from_global)) {
      count(arc);
    } else {
      foreign[halo.owner(arc.from_global)].push_back(arc);
    }
  }
  const auto received = all_to_all(exchange.comm(), std::move(foreign));
  for (const std::vector<Arc>& arcs : received) std::ranges::for_each(arcs, count);

  std::partial_sum(first_edge_.begin(), first_edge_.end(), first_edge_.begin());
  edges_.resize(first_edge_.back());
  for (const Transition& transition : transitions) {
    if (const Arc arc = arc_of(transition); own.contains(arc.from_global)) place(arc);
  }
  for (const std::vector<Arc>& arcs : received) std::ranges::for_each(arcs, place);
  first_edge_.pop_back();
}

void Digraph::search_from(std::span<const Index> seeds, Layers& layers) const {
  // Fewer are not worth a message, and so narrow a front takes several levels a round.
  constexpr std::int64_t states_a_round = 128;
  const Range own = exchange_.model().block();
  const Scratch<Index>& found = layers.states;
  std::vector<std::vector<Index>> outbox(exchange_.comm().size());
  std::size_t next = found.size();
  const auto follow_level = [&] {
    for (const std::size_t end = found.size(); next < end; ++next) {
      if (next + 16 < found.size()) {
        __builtin_prefetch(first_edge_.data() + found[next + 16]);
        __builtin_prefetch(edges_.data() + first_edge_[found[next + 8]]);
      }
      for (std::int64_t k = first_edge_[found[next]]; k < first_edge_[found[next] + 1]; ++k) {
        const Index to = edges_[k].to_global;
        if (own.contains(to)) {
          layers.add(static_cast<Index>(to - own.begin));
        } else {
          outbox[exchange_.halo().owner(to)].push_back(to);
        }
      }
    }
  };

  for (const Index seed : seeds) layers.add(seed);
  for (std::int64_t depth = 0;;) {
    layers.end_round();
    const auto front = static_cast<std::int64_t>(exchange_.sum(found.size() - next));
    if (front == 0) return;
    const std::int64_t levels = 1 + std::min(states_a_round / front, depth / 8);
    for (std::int64_t level = 0; level < levels; ++level, ++depth) {
      layers.depth_sum += static_cast<double>(depth * (found.size() - next));
      follow_level();
    }
    if (levels > 1) layers.end_round();
    for (const Index state : exchange_.tell_readers(outbox)) {
      layers.add(static_cast<Index>(state - own.begin));
    }
  }
}

std::vector<double> Digraph::least_labels(std::span<const double> labels) const {
  std::vector<Note> notes;
  notes.reserve(labels.size());
  for (Index state = 0; state < std::ssize(labels); ++state) {
    notes.push_back({state, 0, labels[state]});
  }
  std::vector<double> least(labels.size(), mdp::infinity);
  flood(std::move(notes), [&](const Note& note) -> std::optional<double> {
    if (note.value >= least[note.state]) return std::nullopt;
    return least[note.state] = note.value;
  });
  return least;
}

std::vector<bool> Digraph::reached_from(const std::function<bool(Index)>& is_seed) const {
  std::vector<bool> reached(exchange_.model().states());
  std::vector<Note> seeds;
  for (Index state = 0; state < std::ssize(reached); ++state) {
    if (is_seed(state)) seeds.push_back({state, 0, 0});
  }
  flood(std::move(seeds), [&](const Note& note) -> std::optional<double> {
    if (reached[note.state]) return std::nullopt;
    reached[note.state] = true;
    return 0;
  });
  return reached;
}

Scratch<Digraph::Transition> transitions_where(const Exchange& exchange,
                                               const std::function<bool(Index, Index)>& keep) {
  const mdp::Model& model = exchange.model();
  Scratch<Digraph::Transition> kept;
  kept.reserve(model.transitions());  // pages that stay untouched cost nothing
  for (Index state = 0; state < model.states(); ++state) {
    const Index self = exchange.slots().first_own + state;
    for (Index row = model.first_row[state]; row < model.first_row[state + 1]; ++row) {
      if (!keep(state, row)) continue;
      for (Index k = model.first_transition[row]; k < model.first_transition[row + 1]; ++k) {
        if (model.next_state[k] != self) kept.push_back({state, row, model.next_state[k]});
      }
    }
  }
  return kept;
}

Scratch<Digraph::Transition> all_transitions(const Exchange& exchange) {
  return transitions_where(exchange, [](Index, Index) { return true; });
}

Scratch<Digraph::Transition> transitions_of_policy(const Exchange& exchange,
                                                   std::span<const Index> policy) {
  return transitions_where(exchange, [&](Index state, Index row) { return policy[state] == row; });
}

std::optional<Index> first_state_where(Exchange& exchange, const std::function<bool(Index)>& test) {
  const mdp::Model& model = exchange.model();
  Index state = 0;
  while (state < model.states() && !test(state)) ++state;
  const double first =
      exchange.min(state < model.states() ? model.first_state + state : mdp::infinity);
  if (first == mdp::infinity) return std::nullopt;
  return static_cast<Index>(first);
}

}  // namespace dist::vi
