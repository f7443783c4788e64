#include "markov/input/prism/exact_choice.hpp"

#include <array>

#include "markov/logic/precise.hpp"

namespace dist::prism {

bool draw(ExactChoice& choice, const Effects& effects, bool has_rates, const Word* state) {
  std::vector<mpq_class> chances;
  mpq_class sum;
  for (const Update& update : effects.command().updates) {
    const Exact chance = sum_exactly(std::array{Share{update.probability.get()}}, state);
    if (!chance.is_rational()) return false;
    if (chance.fraction > 0) sum += chances.emplace_back(chance.fraction);
  }
  if (has_rates) choice.duration /= sum;
  const std::size_t words = effects.words();
  std::vector<double> rounded(effects.most_outcomes());
  std::vector<Word> flips(effects.most_outcomes() * words);
  effects.outcomes<0>(state, rounded.data(), flips.data());

  for (const ExactChoice::Outcome& before : std::exchange(choice.outcomes, {})) {
    for (std::size_t way = 0; way < chances.size(); ++way) {
      ExactChoice::Outcome& outcome = choice.outcomes.emplace_back(before);
      outcome.probability *= chances[way] / sum;
      for (std::size_t w = 0; w < words; ++w) outcome.state[w] ^= flips[way * words + w];
    }
  }
  return true;
}

ExactChoice mixture(std::span<const ExactChoice> choices, bool has_rates) {
  mpq_class speed;
  for (const ExactChoice& choice : choices) speed += 1 / choice.duration;
  ExactChoice mixed;
  if (has_rates) mixed.duration /= speed;
  for (const ExactChoice& choice : choices) {
    const mpq_class share = 1 / (choice.duration * speed);
    mixed.reward += choice.reward * share;
    for (const ExactChoice::Outcome& outcome : choice.outcomes)
      mixed.outcomes.push_back({outcome.state, outcome.probability * share});
  }
  return mixed;
}

}  // namespace dist::prism
