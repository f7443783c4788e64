#include "markov/graph/digraph.hpp"

#include <numeric>

namespace dist::graph {

Digraph::Digraph(Subdomain domain, std::span<const Transition> transitions, Direction direction)
    : domain_(domain), first_edge_(domain.block.states() + std::size_t{2}, 0) {
  struct Arc {
    Index from_global;
    Edge edge;
  };
  const Halo& halo = domain.halo();
  const Range own = domain.block.range();
  const auto arc_of = [&](const Transition& transition) {
    const auto state = static_cast<Index>(own.begin + transition.state);
    const Index next = halo.state_at(transition.next_slot);
    return direction == Direction::to_successors ? Arc{state, {next, transition.row}}
                                                 : Arc{next, {state, transition.row}};
  };

  // A counting sort. The counts are stored two places to the right, so that filling in the edges
  // moves each state's start to where it belongs.
  const auto count = [&](const Arc& arc) { ++first_edge_[arc.from_global - own.begin + 2]; };
  const auto place = [&](const Arc& arc) {
    edges_[first_edge_[arc.from_global - own.begin + 1]++] = arc.edge;
  };
  std::vector<std::vector<Arc>> foreign(domain.comm().size());
  for (const Transition& transition : transitions) {
    const Arc arc = arc_of(transition);
    if (own.contains(arc.from_global)) {
      count(arc);
    } else {
      foreign[halo.owner(arc.from_global)].push_back(arc);
    }
  }
  const auto received = all_to_all(domain.comm(), std::move(foreign));
  for (const std::vector<Arc>& arcs : received) std::ranges::for_each(arcs, count);

  std::partial_sum(first_edge_.begin(), first_edge_.end(), first_edge_.begin());
  domain.allow_stop();
  edges_.resize(first_edge_.back());
  for (const Transition& transition : transitions) {
    if (const Arc arc = arc_of(transition); own.contains(arc.from_global)) place(arc);
  }
  for (const std::vector<Arc>& arcs : received) std::ranges::for_each(arcs, place);
  first_edge_.pop_back();
}

void Digraph::search_from(std::span<const Index> seeds, Layers& layers) const {
  // A round of messages costs as much as this many states, so a narrow front takes several levels
  // in one round.
  constexpr std::int64_t states_a_round = 128;
  const Range own = domain_.block.range();
  const Scratch<Index>& found = layers.states;
  std::vector<std::vector<Index>> outbox(domain_.comm().size());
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
          outbox[domain_.halo().owner(to)].push_back(to);
        }
      }
    }
  };

  for (const Index seed : seeds) layers.add(seed);
  for (std::int64_t depth = 0;;) {
    layers.end_round();
    const auto front = static_cast<std::int64_t>(domain_.group().sum(found.size() - next));
    if (front == 0) return;
    domain_.group().allow_stop(round_work + front / domain_.comm().size());
    const std::int64_t levels = 1 + std::min(states_a_round / front, depth / 8);
    for (std::int64_t level = 0; level < levels; ++level, ++depth) {
      layers.depth_sum += static_cast<double>(depth * (found.size() - next));
      follow_level();
    }
    if (levels > 1) layers.end_round();
    for (const Index state : domain_.exchange.tell_readers(outbox)) {
      layers.add(static_cast<Index>(state - own.begin));
    }
  }
}

std::vector<double> Digraph::least_labels(std::span<const double> labels) const {
  std::vector<Message> messages;
  messages.reserve(labels.size());
  for (Index state = 0; state < std::ssize(labels); ++state) {
    messages.push_back({state, 0, labels[state]});
  }
  std::vector<double> least(labels.size(), mdp::infinity);
  propagate(std::move(messages), [&](const Message& message) -> std::optional<double> {
    if (message.value >= least[message.state]) return std::nullopt;
    return least[message.state] = message.value;
  });
  return least;
}

std::vector<bool> Digraph::reached_from(const std::function<bool(Index)>& is_seed) const {
  std::vector<bool> reached(domain_.block.states());
  std::vector<Message> seeds;
  for (Index state = 0; state < std::ssize(reached); ++state) {
    if (is_seed(state)) seeds.push_back({state, 0, 0});
  }
  propagate(std::move(seeds), [&](const Message& message) -> std::optional<double> {
    if (reached[message.state]) return std::nullopt;
    reached[message.state] = true;
    return 0;
  });
  return reached;
}

Scratch<Digraph::Transition> transitions_where(const mdp::Block& block,
                                               const std::function<bool(Index, Index)>& keep) {
  Scratch<Digraph::Transition> kept;
  kept.reserve(block.transitions());  // pages that stay untouched cost nothing
  for (const Index state : block.all_states()) {
    for (const Index row : block.rows_of(state)) {
      if (!keep(state, row)) continue;
      for (const Index k : block.transitions_of(row)) {
        const Index next = block.next_slot[k];
        if (next != block.slot_of(state)) kept.push_back({state, row, next});
      }
    }
  }
  return kept;
}

Scratch<Digraph::Transition> transitions_of_policy(const mdp::Block& block,
                                                   std::span<const Index> policy) {
  return transitions_where(block, [&](Index state, Index row) { return policy[state] == row; });
}

Scratch<Digraph::Transition> distinct_transitions(const mdp::Block& block) {
  Scratch<Digraph::Transition> kept;
  kept.reserve(block.transitions());
  Scratch<Index> last_reader(block.slots.count, -1);
  for (const Index state : block.all_states()) {
    last_reader[block.slot_of(state)] = state;
    for (const Index row : block.rows_of(state)) {
      for (const Index k : block.transitions_of(row)) {
        const Index next = block.next_slot[k];
        if (std::exchange(last_reader[next], state) != state) kept.push_back({state, row, next});
      }
    }
  }
  return kept;
}

}  // namespace dist::graph
