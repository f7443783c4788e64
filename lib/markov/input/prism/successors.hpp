#pragma once

#include "markov/explore/system.hpp"
#include "markov/input/prism/effects.hpp"
#include "markov/input/prism/guards.hpp"
#include "markov/input/prism/reduce/reduction.hpp"
#include "markov/logic/labelled_model.hpp"
#include "markov/logic/precise.hpp"

namespace dist::prism {

// A program as a successor function. The program must outlive it. A ctmc gives its embedded chain,
// rewards for a unit of time, and the exit rate as a last kind of payoff.
class Successors : public markov::System {
 public:
  struct Options {
    std::vector<int> rewards;  // the structures whose rewards are wanted; one kind of payoff each
    bool allow_negative_rewards = false;
    bool keep_reward_faults = false;  // for reward_faults(), in place of throwing them
    ExprPtr stop;  // states that satisfy it are not explored further; may be null
    bool number_actions = false;
    Poll poll;  // during a long search for initial states
  };

  Successors(const Program& program, Options options);

  // From now on, gives only the states of a Reduction. Returns whether there is one.
  bool reduce_for(std::span<const Property> properties) {
    reduction_ = Reduction::find(program_, properties);
    return is_reduced();
  }
  bool is_reduced() const { return reduction_.has_value(); }
  // Without its dead variables, whose values are made up.
  std::string describe(const Word* state) const {
    return program_.describe(state, reduction_ ? reduction_->live_bits(state).data() : nullptr);
  }

  int words() const override { return program_.words; }
  int payoff_kinds() const override { return static_cast<int>(payoffs_.size()); }
  bool start_over() override {
    deadlocks_ = {};
    return true;
  }
  void initial_states(const std::function<void(const Word*)>& add) override;
  void expand(const Word* state, markov::Choices& choices) override;

  // The same choices in fractions, with the rewards of that structure, or with none for -1. Empty
  // if one of their numbers is irrational. The state must be one that expand() has accepted.
  std::optional<std::vector<ExactChoice>> exact_choices(const Word* state, int structure);

  // The expanded states in which no command could fire, and which were given a self-loop.
  struct Deadlocks {
    std::int64_t count = 0;
    std::vector<Word> first;  // as states sort; empty if there is none
  };
  const Deadlocks& deadlocks() const { return deadlocks_; }
  void restore(const Deadlocks& earlier) { deadlocks_ = earlier; }
  // The first of each structure that has a negative or infinite reward on this rank.
  const std::map<int, Error>& reward_faults() const { return reward_faults_; }
  bool is_deadlock(const Word* state);

  // A choice is named after its action, or else its module and the command's number in it, as in
  // "sender.2". A state's second choice of the same name is "send#2".
  std::string action_name(Index action) const;
  // That of the move which gives one of the state's transitions, which count from 0. So it tells
  // apart the moves that a chain mixes into one choice.
  std::string action_of(const Word* state, Index transition);
  // One more than the highest action so far.
  Index actions() const { return actions_; }

 private:
  // The commands of a module that have the same action.
  struct Group {
    std::vector<int> leads;  // the moves whose first part it is
  };
  struct Move {
    std::vector<int> others;  // the groups after the first
    int action;               // 0 for none
  };
  struct Span {
    int first = 0, count = 0;
    std::int64_t visit = 0;  // they hold only in the state with this count
  };
  struct Reward {
    int action;  // -1 for a state reward
    int kind;
    Term value;
    const Expr* expr;
  };

  std::vector<const Expr*> compile();
  bool is_settled(const Word* state) const;
  void find_enabled(const Word* state);
  template <class Visit>
  void for_each_move(const Visit& visit);
  template <int fixed_words>
  void expand_as(const Word* state, markov::Choices& choices);
  template <int fixed_words>
  void race(const Word* state, markov::Choices& choices);
  template <int fixed_words>
  std::span<const double> fire(const Move& move, const Word* state, markov::Choices& choices);
  void stay_in_deadlock(const Word* state, markov::Choices& choices);
  void require_distinct_globals(const Move& move) const;
  void add_rewards(int action, const Word* state);
  void total_rewards(int action, double weight, const Word* state);
  void reject_reward(std::size_t kind, const Word* state);
  int name_of_move(const Move& move) const;
  void end_choice(int name, markov::Choices& choices);

  const Program& program_;
  Options options_;
  Terms terms_;
  std::vector<Effects> effects_;  // for each command; those of a group follow each other
  std::vector<int> group_of_;     // for each command
  std::vector<Group> groups_;
  std::vector<Move> moves_;
  std::vector<Reward> rewards_;     // their guards follow the commands'
  std::vector<std::string> names_;  // of the actions, the commands, and the two special choices
  int first_command_name_ = 0;
  bool shares_globals_ = false;
  Guards guards_;
  std::optional<Term> stop_;
  std::optional<Reduction> reduction_;

  // Of the state at hand.
  std::int64_t visit_ = 0;
  std::vector<int> enabled_;  // commands, then rewards
  int enabled_commands_ = 0, enabled_guards_ = 0;
  std::vector<Span> enabled_in_;  // for each group: its part of enabled_
  std::vector<Span> name_uses_;
  std::vector<int> picks_;  // for each part of the move: a place in enabled_
  std::vector<double> chances_, part_chances_, payoffs_;
  std::vector<RewardSum> sums_;
  std::vector<Word> flips_, part_flips_;
  std::size_t fired_transitions_ = 0;

  Deadlocks deadlocks_;
  Index actions_ = 0;
  std::map<int, Error> reward_faults_;
};

}  // namespace dist::prism
