#pragma once

#include "markov/input/prism/effects.hpp"
#include "markov/logic/exact.hpp"

namespace dist::prism {

// Lets one more command fire with those so far. Returns false if a probability is irrational.
bool draw(ExactChoice& choice, const Effects& effects, bool has_rates, const Word* state);

// The choices race: each wins as often as it would end by itself. In a dtmc that is equally often.
ExactChoice mixture(std::span<const ExactChoice> choices, bool has_rates);

}  // namespace dist::prism
