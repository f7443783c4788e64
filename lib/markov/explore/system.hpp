#pragma once

#include <cstdint>
#include <functional>

#include "markov/explore/graph.hpp"

namespace dist::explore {

using Word = std::uint64_t;

// What exploring keeps of each row besides its transitions.
struct RowData {
  Array<Index> actions;                // empty unless they were asked for
  std::vector<Array<double>> payoffs;  // for each kind of payoff
};

// Takes the choices of one state: a choice's transitions, end_choice(), and so on.
class Choices {
 public:
  Choices(int words, bool keep_actions, Graph& graph, RowData& rows, Array<Word>& successors)
      : words_(words),
        keep_actions_(keep_actions),
        graph_(graph),
        rows_(rows),
        successors_(successors) {}

  // Returns where to write the next state. The probability must be positive.
  Word* add(double probability) {
    graph_.probability.push_back(probability);
    return successors_.extend(words_);
  }
  // Multiplies the probabilities that were added since the last choice ended.
  void scale(double factor) {
    for (Index k = graph_.first_transition[graph_.rows()]; k < graph_.transitions(); ++k) {
      graph_.probability[k] = std::max(graph_.probability[k] * factor, least_weight);
    }
  }
  // Takes a payoff of each kind. The action is any number from 0, and may repeat within a state.
  void end_choice(Index action, std::span<const double> payoffs) {
    graph_.end_row();
    if (keep_actions_) rows_.actions.push_back(action);
    for (std::size_t kind = 0; kind < payoffs.size(); ++kind) {
      rows_.payoffs[kind].push_back(payoffs[kind]);
    }
  }

 private:
  std::size_t words_;
  bool keep_actions_;
  Graph& graph_;
  RowData& rows_;
  Array<Word>& successors_;
};

// A model that is given by its successor function. A state is a fixed number of words, and two
// states are the same if their words are. Each rank has a System of its own; any call may throw.
class System {
 public:
  virtual ~System() = default;

  virtual int words() const = 0;
  virtual int payoff_kinds() const { return 1; }

  // Gives the same states on every rank.
  virtual void initial_states(const std::function<void(const Word*)>& add) = 0;
  // A state that is given no choice is terminal: it stays put, with mdp::no_action and no payoff.
  virtual void expand(const Word* state, Choices& choices) = 0;
};

}  // namespace dist::explore
