#pragma once

#include <compare>

#include "markov/logic/ltl.hpp"
#include "markov/model/variables.hpp"

namespace dist::logic {

// What the rest of a path must do to satisfy a co-safe formula: all obligations of any one clause.
// Reading a state rewrites them (the progression of Bacchus and Kabanza, 1998). An atom is open
// until its state is read, even if it is `true`, because a reward is paid until then.
class Obligations {
 public:
  static Obligations met() { return Obligations(std::vector<Clause>(1)); }
  static Obligations failed() { return Obligations(std::vector<Clause>()); }
  // To satisfy the node from the state after `delay` others.
  static Obligations of(int node, int delay) {
    return Obligations(std::vector<Clause>(1, {One{node, -delay}}));
  }

  bool is_met() const { return clauses_.size() == 1 && clauses_[0].empty(); }
  bool has_failed() const { return clauses_.empty(); }
  // After a state, in which the atoms hold whose bits `letter` has.
  Obligations after(const Ltl& formula, markov::Word letter) const;

  auto operator<=>(const Obligations&) const = default;

 private:
  struct One {
    int node;
    std::int64_t elapsed;  // steps, since it began
    auto operator<=>(const One&) const = default;
  };
  using Clause = std::vector<One>;
  class Reading;

  explicit Obligations(std::vector<Clause> clauses) : clauses_(std::move(clauses)) {}

  std::vector<Clause> clauses_;  // sorted, and none implies another
};

inline bool holds(const Ltl::Node& atom, markov::Word letter) {
  return (atom.atom == Ltl::always || (letter >> atom.atom & 1) != 0) != atom.is_negated;
}

[[noreturn]] void refuse_large_automaton();

}  // namespace dist::logic
