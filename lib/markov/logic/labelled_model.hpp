#pragma once

#include <functional>
#include <map>

#include "markov/logic/expr.hpp"
#include "markov/model/block.hpp"
#include "markov/model/rates.hpp"

namespace dist::logic {

struct ExactChoice;

// What only the source of a model can tell. A state is one of this rank's, numbered from 0.
class Origin {
 public:
  virtual ~Origin() = default;

  virtual std::string describe(Index state) const = 0;
  // What tells states apart in a table, and a state's cells there, each after a comma.
  virtual std::vector<std::string> columns() const = 0;
  virtual void append_cells(std::string& line, Index state) const = 0;
  // The name of the action that gives one of a state's transitions, which count from 0.
  virtual std::string action_of(Index state, Index transition) = 0;
  // The part of a structure's rewards that no choice changes. The function may throw an InputError.
  virtual std::function<double(Index state)> state_rewards(int structure) = 0;
};

// A source that still has its numbers as they were typed. A state is any rank's, by its variables.
class ExactOrigin {
 public:
  virtual ~ExactOrigin() = default;

  // With the rewards of that structure, or none for -1. Empty if a number is irrational.
  virtual std::optional<std::vector<ExactChoice>> exact_choices(const Word* state,
                                                                int structure) = 0;
  virtual Exact exact_state_reward(const Word* state, int structure) const = 0;
  // Of the rows of one of this rank's states. Empty if a number is irrational.
  virtual std::vector<Exact> exact_rewards(Index state, int structure) = 0;
  // A factor that makes the reward of every command whole; 0 if none is evident.
  virtual double reward_scale(int structure) const = 0;
  // Whether float64 adds up the query's rewards of a step without rounding, while they are small.
  virtual bool has_short_rewards(const Query& query) const = 0;
};

// A rank's share of the model on which formulas are checked. It owns only its sets of states.
struct LabelledModel {
  using States = std::vector<bool>;

  const markov::Block& graph;  // linked, with ghosts last and no shared rows
  markov::ModelSize whole;
  Origin& origin;
  ExactOrigin* exact = nullptr;  // none if its numbers were rounded

  States initial;
  States unfiltered;  // which no filter sees; empty for none
  std::map<std::string, States> labels;
  // For each row, by the structure's place among the names that the formulas were resolved with.
  std::map<int, std::span<const double>> rewards;
  std::string mean_rewards;  // why a row's reward is only a mean over its outcomes, if one is
  int words = 0;             // of each state's variables; 0 if it has none
  std::span<const Word> variables;
  // In continuous time, the graph is the embedded chain, and rewards are for a unit of time.
  std::optional<markov::Rates> rates;
  // A part of a model has this label, for states that stay put because nothing is known of them.
  static constexpr const char* unexplored_label = "(unexplored)";
  bool has_first_choices_only = false;  // as such a part may

  const Word* state(Index index) const { return variables.data() + std::int64_t{index} * words; }

  // Collective. Calls visit(state) for each. An error names its state.
  template <class Visit>
  void for_states(const Visit& visit) const {
    for_states(graph.all_states(), visit);
  }
  template <class Some, class Visit>
  void for_states(const Some& states, const Visit& visit) const {
    agree(graph.comm(), [&] {
      Group& group = graph.group();
      Index state = 0;
      try {
        for (const Index next : states) {
          group.spend(4);
          visit(state = next);
        }
      } catch (const InputError& error) {
        rethrow_in_state(error, origin.describe(state));
      }
    });
  }

  // Collective.
  template <class Test>
  States states_where(const Test& test) const {
    States states(graph.states());
    for_states([&](Index state) { states[state] = test(state); });
    return states;
  }
};

}  // namespace dist::logic
