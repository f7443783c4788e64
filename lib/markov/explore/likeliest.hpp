#pragma once

#include <queue>

#include "markov/explore/state_table.hpp"

namespace dist::markov {

// The part of a system that is likeliest to be met: the states with the most probable paths, under
// any choices. The states beyond get no choice. Every rank finds the same part by itself.
class LikeliestPart final : public System {
 public:
  // With `is_one_policy`, a state has its first choice only. The system must outlive it.
  LikeliestPart(System& whole, bool is_one_policy) : whole_(whole), is_one_policy_(is_one_policy) {}

  // Takes states in until it has about so many transitions. Returns whether any state is left.
  bool grow_to(std::int64_t transitions);
  Index states() const { return inside_; }
  bool contains(const Word* state);

  int words() const override { return whole_.words(); }
  int payoff_kinds() const override { return whole_.payoff_kinds(); }
  bool start_over() override { return whole_.start_over(); }
  void initial_states(const std::function<void(const Word*)>& add) override {
    whole_.initial_states(add);
  }
  void expand(const Word* state, Choices& choices) override;

 private:
  struct Path {
    double surprise;  // minus the logarithm of its probability
    Index state;

    auto operator<=>(const Path&) const = default;
  };

  Index number_of(const Word* state);
  void offer(const Word* state, double surprise);
  // Returns the rows that count, which are in rows_ and successors_.
  Index expand_in_whole(const Word* state);

  System& whole_;
  bool is_one_policy_;
  bool has_begun_ = false;
  StateTable table_;
  Array<Word> states_;
  std::vector<double> surprise_;  // for each state; negative once it is inside
  std::priority_queue<Path, std::vector<Path>, std::greater<>> queue_;
  Index inside_ = 0;
  std::int64_t transitions_ = 0;
  Model rows_;
  Array<Word> successors_;
};

}  // namespace dist::markov
