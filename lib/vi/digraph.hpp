#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "collective/all_to_all.hpp"
#include "vi/exchange.hpp"

namespace dist::vi {

// Some of a model's transitions as a graph spread over the ranks, along which news can be flooded.
// States are numbered within the block, except where a name says `global`.
class Digraph {
 public:
  enum class Direction { to_predecessors, to_successors };

  struct Transition {
    Index state;
    Index row;
    Index next_slot;
  };
  struct Note {
    Index state;
    Index row;  // towards predecessors: the row of `state` that leads to the sender
    double value;
  };

  // Collective.
  Digraph(Exchange& exchange, std::span<const Transition> transitions, Direction direction);

  // Collective. Delivers the notes to visit(note), least value first. If that returns a value, it
  // goes on along the state's edges. Each round, a rank follows its own edges to their end,
  // breadth first, and trades what has to cross.
  template <class Visit>
  void flood(std::vector<Note> inbox, const Visit& visit) const;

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

  // Collective, towards predecessors. Adds the seeds and all that they reach, breadth first. The
  // ranks keep in step, so that the order is nearly the one that a single rank would find.
  void search_from(std::span<const Index> seeds, Layers& layers) const;

  // Collective. For each state, the least label of the states whose news reaches it, or its own.
  std::vector<double> least_labels(std::span<const double> labels) const;
  // Collective. Whether news from the seeds reaches each state.
  std::vector<bool> reached_from(const std::function<bool(Index)>& is_seed) const;

 private:
  struct Edge {
    Index to_global;
    Index row;
  };

  Exchange& exchange_;
  Scratch<std::int64_t> first_edge_;  // for each state, and one past the last
  Scratch<Edge> edges_;
};

// Every transition of the rows that `keep(state, row)` accepts, without self-loops.
Scratch<Digraph::Transition> transitions_where(const Exchange& exchange,
                                               const std::function<bool(Index, Index)>& keep);
Scratch<Digraph::Transition> all_transitions(const Exchange& exchange);
Scratch<Digraph::Transition> transitions_of_policy(const Exchange& exchange,
                                                   std::span<const Index> policy);

// Collective. The lowest-numbered state of the whole model that passes the test.
std::optional<Index> first_state_where(Exchange& exchange, const std::function<bool(Index)>& test);

template <class Visit>
void Digraph::flood(std::vector<Note> inbox, const Visit& visit) const {
  const Range own = exchange_.model().block();
  Comm& comm = exchange_.comm();
  Scratch<Note> passing_on;
  passing_on.reserve(own.size());
  const auto deliver = [&](const Note& note) {
    if (const std::optional<double> value = visit(note))
      passing_on.push_back({note.state, 0, *value});
  };

  do {
    std::ranges::sort(inbox, {}, [](const Note& n) { return std::tuple{n.value, n.state, n.row}; });
    std::vector<std::vector<Note>> outbox(comm.size());
    passing_on.clear();
    for (std::size_t read = 0, passed = 0; read < inbox.size() || passed < passing_on.size();) {
      if (passed == passing_on.size() ||
          (read < inbox.size() && inbox[read].value < passing_on[passed].value)) {
        deliver(inbox[read++]);
        continue;
      }
      if (passed + 16 < passing_on.size()) {
        __builtin_prefetch(first_edge_.data() + passing_on[passed + 16].state);
        __builtin_prefetch(edges_.data() + first_edge_[passing_on[passed + 8].state]);
      }
      const Note from = passing_on[passed++];
      for (std::int64_t k = first_edge_[from.state]; k < first_edge_[from.state + 1]; ++k) {
        const auto [to, row] = edges_[k];
        if (own.contains(to)) {
          deliver({static_cast<Index>(to - own.begin), row, from.value});
        } else {
          const int rank = exchange_.halo().owner(to);
          const auto state = static_cast<Index>(to - exchange_.halo().block(rank).begin);
          outbox[rank].push_back({state, row, from.value});
        }
      }
    }
    inbox.clear();
    for (const std::vector<Note>& notes : all_to_all(comm, std::move(outbox))) {
      inbox.insert(inbox.end(), notes.begin(), notes.end());
    }
  } while (exchange_.max(static_cast<double>(inbox.size())) > 0);
}

}  // namespace dist::vi
