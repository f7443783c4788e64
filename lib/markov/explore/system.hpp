#pragma once

#include <functional>

#include "markov/model/model.hpp"
#include "markov/model/variables.hpp"

namespace dist::markov {

// Takes the choices of one state: a choice's transitions, end_choice(), and so on.
class Choices {
 public:
  Choices(int words, bool keep_actions, Model& model, Array<Word>& successors)
      : words_(words), keep_actions_(keep_actions), model_(model), successors_(successors) {}

  // Returns where to write the next state. The probability must be positive.
  Word* add(double probability) {
    model_.probability.push_back(probability);
    return successors_.extend(words_);
  }
  // The next states of the latest transitions.
  std::span<Word> latest(std::size_t transitions) {
    return {successors_.end() - transitions * words_, successors_.end()};
  }
  // Multiplies the probabilities that were added since the last choice ended.
  void scale(double factor) {
    for (Index k = model_.first_transition[model_.rows()]; k < model_.transitions(); ++k) {
      model_.probability[k] = std::max(model_.probability[k] * factor, least_weight);
    }
  }
  // Takes a payoff of each kind. The action is any number from 0, and may repeat within a state.
  void end_choice(Index action, std::span<const double> payoffs) {
    model_.end_row();
    if (keep_actions_) model_.action.push_back(action);
    for (std::size_t kind = 0; kind < payoffs.size(); ++kind) {
      model_.rewards[kind].push_back(payoffs[kind]);
    }
  }

 private:
  std::size_t words_;
  bool keep_actions_;
  Model& model_;
  Array<Word>& successors_;
};

// A model that is given by its successor function. A state is a fixed number of words, and two
// states are the same if their words are. Each rank has a System of its own; any call may throw.
class System {
 public:
  virtual ~System() = default;

  virtual int words() const = 0;
  virtual int payoff_kinds() const { return 1; }

  // Forgets what it has counted. Returns false if no state may be expanded twice.
  virtual bool start_over() { return false; }

  // Gives the same states on every rank.
  virtual void initial_states(const std::function<void(const Word*)>& add) = 0;
  // A state that is given no choice is terminal: it stays put, with no_action and no payoff.
  virtual void expand(const Word* state, Choices& choices) = 0;
};

}  // namespace dist::markov
