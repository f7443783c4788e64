#include "markov/logic/automaton.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"

namespace dist::logic {

Automaton::Automaton(std::span<const Ltl> formulas, std::span<const markov::Word> letters)
    : formulas_(formulas.begin(), formulas.end()), letters_(static_cast<Index>(letters.size())) {
  constexpr std::size_t most_transitions = 1 << 21;
  Key start;
  for (const Ltl& formula : formulas_) {
    negations_.push_back(formula.negation());
    combinations_.push_back(
        combination_of(static_cast<int>(combinations_.size()), formula.root(), 0, start.parts));
  }
  for (const markov::Word letter : letters) {
    Bits& met = conditions_in_.emplace_back();
    for (int k = 0; k < conditions(); ++k) met |= holds(conditions_[k], letter) ? Bits{1} << k : 0;
  }

  std::map<Key, Index> numbers{{start, 0}};
  keys_.push_back(start);
  for (std::size_t state = 0; state < keys_.size(); ++state) {
    if (keys_.size() * letters.size() > most_transitions) refuse_large_automaton();
    decided_.push_back(keys_[state].decided);
    for (const markov::Word letter : letters) {
      Key key = keys_[state];
      for (std::size_t k = 0; k < parts_.size(); ++k) {
        const auto [formula, is_safe] = parts_[k];
        key.parts[k] = key.parts[k].after((is_safe ? negations_ : formulas_)[formula], letter);
      }
      settle(key);
      const auto [entry, is_new] = numbers.try_emplace(key, static_cast<Index>(keys_.size()));
      if (is_new) keys_.push_back(std::move(key));
      next_.push_back(entry->second);
    }
  }
}

Automaton::Combination Automaton::combination_of(int formula, int node, int delay, State& start) {
  const Ltl& whole = formulas_[formula];
  const Ltl::Node& here = whole.nodes[node];
  if (whole.is_co_safe(node) || whole.is_safe(node)) {
    parts_.push_back({formula, !whole.is_co_safe(node)});
    start.push_back(Obligations::of(node, delay));
    return {Ltl::Kind::atom, static_cast<int>(parts_.size()) - 1};
  }
  if (here.kind == Ltl::Kind::next)
    return combination_of(formula, here.operands[0], delay + 1, start);
  Combination combination{here.kind};
  for (const int operand : here.operands)
    combination.operands.push_back(combination_of(formula, operand, delay, start));
  if (!here.operands.empty()) return combination;

  // F G a says that !a is not met for ever.
  const bool persists = here.kind == Ltl::Kind::persists;
  const Ltl::Node condition{.atom = here.atom, .is_negated = here.is_negated != persists};
  combination.place =
      static_cast<int>(std::ranges::find(conditions_, condition) - conditions_.begin());
  if (combination.place == most_conditions) {
    throw InputError("", fmt::format("G F and F G have over {} conditions", most_conditions),
                     "join some of them, as in F G (a & b) or G F (a | b)");
  }
  if (combination.place == conditions()) conditions_.push_back(condition);
  if (persists) harmful_ |= Bits{1} << combination.place;
  return combination;
}

std::optional<bool> Automaton::truth_of(const Combination& combination, const State& state,
                                        std::optional<Bits> met) const {
  const Ltl::Kind kind = combination.kind;
  if (kind == Ltl::Kind::atom) {
    const Obligations& left = state[combination.place];
    if (!met && !left.is_met() && !left.has_failed()) return std::nullopt;
    return left.is_met() != parts_[combination.place].is_safe;
  }
  if (combination.operands.empty()) {
    if (!met) return std::nullopt;
    return ((*met >> combination.place & 1) != 0) == (kind == Ltl::Kind::often);
  }
  const bool decisive = kind == Ltl::Kind::any;
  std::optional<bool> truth = !decisive;
  for (const Combination& operand : combination.operands) {
    const std::optional<bool> one = truth_of(operand, state, met);
    if (one == decisive) return decisive;
    if (!one) truth.reset();
  }
  return truth;
}

// A decided formula keeps only its truth, so that states which differ in its parts are one.
void Automaton::settle(Key& key) const {
  for (std::size_t formula = 0; formula < formulas_.size(); ++formula) {
    const Bits bit = Bits{1} << formula;
    if ((key.decided & bit) != 0) continue;
    const std::optional<bool> truth = truth_of(combinations_[formula], key.parts, std::nullopt);
    if (!truth) continue;
    key.decided |= bit;
    key.true_ones |= *truth ? bit : 0;
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      if (std::cmp_equal(parts_[k].formula, formula)) key.parts[k] = Obligations::failed();
    }
  }
}

Automaton::Bits Automaton::satisfied(Index state, Bits met_for_ever) const {
  const Key& key = keys_[state];
  Bits true_ones = key.true_ones;
  for (std::size_t formula = 0; formula < formulas_.size(); ++formula) {
    const Bits bit = Bits{1} << formula;
    if ((key.decided & bit) == 0 &&
        truth_of(combinations_[formula], key.parts, met_for_ever) == true)
      true_ones |= bit;
  }
  return true_ones;
}

}  // namespace dist::logic
