#pragma once

#include <bit>
#include <span>
#include <utility>

#include "base/index.hpp"
#include "markov/logic/obligations.hpp"

namespace dist::logic {

// A deterministic automaton for some supported formulas over the same atoms. Its state follows
// their safe and co-safe parts, and starts at 0. With the conditions that a path meets infinitely
// often, the state in which it ends up tells which formulas it satisfies.
class Automaton {
 public:
  using Bits = std::uint32_t;  // a set of formulas, or of conditions
  static constexpr int most_formulas = 32, most_conditions = 10;

  // It reads only these letters, by their places. Throws an InputError if it grows too large.
  Automaton(std::span<const Ltl> formulas, std::span<const markov::Word> letters);

  Index states() const { return static_cast<Index>(decided_.size()); }
  Index next(Index state, Index letter) const { return next_[state * letters_ + letter]; }
  // The formulas on which the rest of a path has no influence.
  Bits decided(Index state) const { return decided_[state]; }
  bool is_final(Index state) const {
    return std::cmp_equal(std::popcount(decided_[state]), formulas_.size());
  }
  Bits satisfied(Index state, Bits met_for_ever) const;

  int conditions() const { return static_cast<int>(conditions_.size()); }
  Bits conditions_in(Index letter) const { return conditions_in_[letter]; }
  // Those of F G, which a path may have to stop meeting.
  Bits harmful() const { return harmful_; }

 private:
  // A formula is a Boolean combination of parts and of conditions.
  struct Combination {
    Ltl::Kind kind;  // `atom` for a part
    int place = 0;   // of the part or the condition
    std::vector<Combination> operands;
  };
  struct Part {
    int formula;
    bool is_safe;  // its obligations are then those of the negation
  };
  using State = std::vector<Obligations>;  // for each part

  Combination combination_of(int formula, int node, int delay, State& start);
  // Without `met`, what is still open counts as unknown.
  std::optional<bool> truth_of(const Combination& combination, const State& state,
                               std::optional<Bits> met) const;
  struct Key {
    State parts;
    Bits decided = 0, true_ones = 0;
    auto operator<=>(const Key&) const = default;
  };
  void settle(Key& key) const;

  std::vector<Ltl> formulas_, negations_;
  std::vector<Combination> combinations_;
  std::vector<Part> parts_;
  std::vector<Ltl::Node> conditions_;
  Bits harmful_ = 0;
  Index letters_;
  std::vector<Bits> conditions_in_, decided_;
  std::vector<Key> keys_;
  std::vector<Index> next_;
};

}  // namespace dist::logic
