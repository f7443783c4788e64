#pragma once

#include "markov/input/prism/effects.hpp"
#include "markov/input/prism/exact.hpp"

namespace dist::prism {

// A state's choice, with its numbers as they were typed.
struct ExactChoice {
  struct Outcome {
    std::vector<Word> state;
    mpq_class probability;
  };

  std::vector<Outcome> outcomes;  // a state may repeat
  mpq_class reward;

  // Lets one more command fire with those so far. Returns false if a probability is irrational.
  bool draw(const Effects& effects, const Word* state);
  // Takes each of the choices with the same probability.
  static ExactChoice mixture(std::span<const ExactChoice> choices);
};

}  // namespace dist::prism
