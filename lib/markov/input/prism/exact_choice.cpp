#include "markov/input/prism/exact_choice.hpp"

#include <array>

#include "markov/input/prism/precise.hpp"

namespace dist::prism {

bool ExactChoice::draw(const Effects& effects, const Word* state) {
  std::vector<mpq_class> chances;
  mpq_class sum;
  for (const Update& update : effects.command().updates) {
    const Exact chance = sum_exactly(std::array{Share{update.probability.get()}}, state);
    if (!chance.is_rational()) return false;
    if (chance.fraction > 0) sum += chances.emplace_back(chance.fraction);
  }
  const std::size_t words = effects.words();
  std::vector<double> rounded(effects.most_outcomes());
  std::vector<Word> flips(effects.most_outcomes() * words);
  effects.outcomes<0>(state, rounded.data(), flips.data());

  for (const Outcome& before : std::exchange(outcomes, {})) {
    for (std::size_t way = 0; way < chances.size(); ++way) {
      Outcome& outcome = outcomes.emplace_back(before);
      outcome.probability *= chances[way] / sum;
      for (std::size_t w = 0; w < words; ++w) outcome.state[w] ^= flips[way * words + w];
    }
  }
  return true;
}

ExactChoice ExactChoice::mixture(std::span<const ExactChoice> choices) {
  ExactChoice mixed;
  for (const ExactChoice& choice : choices) {
    mixed.reward += choice.reward / choices.size();
    for (const Outcome& outcome : choice.outcomes)
      mixed.outcomes.push_back({outcome.state, outcome.probability / choices.size()});
  }
  return mixed;
}

}  // namespace dist::prism
