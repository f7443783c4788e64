#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "markov/graph/subdomain.hpp"
#include "parallel/collective/all_to_all.hpp"

namespace dist::graph {

// Some of a model's transitions as a directed graph that is spread over the ranks, and searches on
// it. States are numbered within the block, except where a name says `global`. Every search is
// collective, and may throw Interrupted.
class Digraph {
 public:
  enum class Direction { to_predecessors, to_successors };

  struct Transition {
    Index state;
    Index row;
    Index next_slot;
  };
  struct Message {
    Index state;  // that receives it
    Index row;    // towards predecessors: the row of `state` that leads to the sender
    double value;
  };

  // Collective.
  Digraph(Subdomain domain, std::span<const Transition> transitions, Direction direction);

  // Delivers the messages to visit(message), least value first. If that returns a value, the state
  // sends it along its edges. In each round, a rank follows its own edges breadth first, and then
  // the ranks trade the messages that cross between them.
  template <class Visit>
  void propagate(std::vector<Message> inbox, const Visit& visit) const;

  // The block's states in the order found, in rounds that are the same in number on every rank.
  // A state is found from an earlier one of its block, or from another block's earlier round.
  struct Layers {
    explicit Layers(Index block_states) : is_found(block_states, 0) {
      states.reserve(block_states);
    }

    void add(Index state) {
      if (std::exchange(is_found[state], 1) == 0) states.push_back(state);
    }
    void end_round() { round_ends.push_back(std::ssize(states)); }

    Scratch<std::uint8_t> is_found;
    Scratch<Index> states;
    std::vector<std::int64_t> round_ends;
    double depth_sum = 0;
  };

  // Towards predecessors only. Adds the seeds and all that they reach, breadth first. The ranks
  // keep in step, so that the order is nearly the one that a single rank would find.
  void search_from(std::span<const Index> seeds, Layers& layers) const;

  // For each state, the least label among itself and the states from which edges lead to it.
  std::vector<double> least_labels(std::span<const double> labels) const;
  // For each state, whether edges lead to it from a seed.
  std::vector<bool> reached_from(const std::function<bool(Index)>& is_seed) const;

 private:
  struct Edge {
    Index to_global;
    Index row;
  };
  // What a round's messages cost, in visits of a state.
  static constexpr std::int64_t round_work = 1000;

  Subdomain domain_;
  Scratch<std::int64_t> first_edge_;  // for each state, and one past the last
  Scratch<Edge> edges_;
};

// Every transition of the rows that `keep(state, row)` accepts, without self-loops.
Scratch<Digraph::Transition> transitions_where(const mdp::Block& block,
                                               const std::function<bool(Index, Index)>& keep);
Scratch<Digraph::Transition> transitions_of_policy(const mdp::Block& block,
                                                   std::span<const Index> policy);
// One transition for each pair of a state and another that it can step to.
Scratch<Digraph::Transition> distinct_transitions(const mdp::Block& block);

template <class Visit>
void Digraph::propagate(std::vector<Message> inbox, const Visit& visit) const {
  constexpr std::int64_t most_senders = 1 << 20;  // between two chances to stop
  const Range own = domain_.block.range();
  Scratch<Message> senders;
  senders.reserve(own.size());
  const auto deliver = [&](const Message& message) {
    if (const std::optional<double> value = visit(message)) {
      senders.push_back({message.state, 0, *value});
    }
  };
  std::vector<std::vector<Message>> outbox;
  const auto send = [&](Message from) {
    for (std::int64_t k = first_edge_[from.state]; k < first_edge_[from.state + 1]; ++k) {
      const auto [to, row] = edges_[k];
      if (own.contains(to)) {
        deliver({static_cast<Index>(to - own.begin), row, from.value});
      } else {
        const int rank = domain_.halo().owner(to);
        const auto state = static_cast<Index>(to - domain_.halo().block(rank).begin);
        outbox[rank].push_back({state, row, from.value});
      }
    }
  };

  do {
    std::ranges::sort(inbox, {},
                      [](const Message& m) { return std::tuple{m.value, m.state, m.row}; });
    outbox.assign(domain_.comm().size(), {});
    senders.clear();
    std::size_t read = 0, sent = 0;
    for (std::int64_t steps = most_senders; steps == most_senders;) {
      for (steps = 0; steps < most_senders && (read < inbox.size() || sent < senders.size());
           ++steps) {
        if (sent == senders.size() ||
            (read < inbox.size() && inbox[read].value < senders[sent].value)) {
          deliver(inbox[read++]);
          continue;
        }
        if (sent + 16 < senders.size()) {
          __builtin_prefetch(first_edge_.data() + senders[sent + 16].state);
          __builtin_prefetch(edges_.data() + first_edge_[senders[sent + 8].state]);
        }
        send(senders[sent++]);
      }
      steps = static_cast<std::int64_t>(domain_.group().max(static_cast<double>(steps)));
      domain_.group().allow_stop(round_work + steps);
    }
    inbox.clear();
    for (const std::vector<Message>& part : all_to_all(domain_.comm(), std::move(outbox))) {
      inbox.insert(inbox.end(), part.begin(), part.end());
    }
  } while (domain_.group().any(!inbox.empty()));
}

}  // namespace dist::graph
