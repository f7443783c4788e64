#pragma once

#include "markov/input/prism/program.hpp"
#include "markov/logic/term.hpp"

namespace dist::prism {

// The updates of a command, compiled. An outcome is a probability or a rate, and the bits of the
// state that it flips. Commands that fire together set different variables, so their flips combine
// by exclusive or.
class Effects {
 public:
  Effects(const Program& program, const Command& command, Terms& terms);

  const Command& command() const { return *command_; }
  std::size_t words() const { return words_; }
  std::size_t most_outcomes() const { return branches_.size(); }
  // The global variables that it may set.
  const std::vector<int>& globals() const { return globals_; }

  // False if all its rates are 0.
  bool can_fire(const Word* state) const {
    return always_fires_ || std::ranges::any_of(branches_, [&](const Branch& branch) {
             return branch.probability(state) != 0;
           });
  }
  // Writes the outcomes that have a positive probability, and returns their count.
  template <int fixed_words>
  std::size_t outcomes(const Word* state, double* probabilities, Word* flips) const;

 private:
  struct Setter {
    Term value;
    Field field;
    double low, high;
    const Assignment* assignment;
  };
  struct Branch {
    Term probability;
    std::vector<Setter> setters;  // of the values that depend on the state
  };

  void compute_probabilities(const Word* state, double* probabilities) const;
  [[noreturn]] void refuse_value(const Setter& setter, double value) const;

  const Command* command_;
  std::size_t words_;
  bool has_rates_, always_fires_;
  std::vector<Branch> branches_;
  std::vector<double> fixed_probabilities_;  // empty if they depend on the state
  // For each branch and word: the fields that get a constant, and those constants.
  std::vector<std::pair<Word, Word>> constants_;
  std::vector<int> globals_;
};

template <int fixed_words>
std::size_t Effects::outcomes(const Word* state, double* probabilities, Word* flips) const {
  const std::size_t words = fixed_words > 0 ? fixed_words : words_;
  const double* chances = fixed_probabilities_.data();
  if (fixed_probabilities_.empty()) {
    compute_probabilities(state, probabilities);
    chances = probabilities;
  }
  std::size_t count = 0;
  const std::pair<Word, Word>* constants = constants_.data();
  for (const Branch& branch : branches_) {
    if (const double chance = *chances++; chance > 0) {
      probabilities[count] = chance;
      Word* flip = flips + count++ * words;
      for (std::size_t w = 0; w < words; ++w)
        flip[w] = (state[w] & constants[w].first) ^ constants[w].second;
      for (const Setter& setter : branch.setters) {
        const double value = setter.value(state);
        if (value < setter.low || value > setter.high) refuse_value(setter, value);
        const auto bits = static_cast<Word>(static_cast<std::int64_t>(value - setter.low));
        flip[setter.field.word] |= (bits ^ setter.field.of(state)) << setter.field.shift;
      }
    }
    constants += words;
  }
  return count;
}

}  // namespace dist::prism
