#include "learn/data/generator.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.hpp"

namespace dist::learn {
namespace {

constexpr std::int64_t rows_between_checks = 256;
constexpr double share_that_matters = 0.1;
constexpr double largest_true_weight = 30;

double true_weight(std::uint64_t seed, Feature word) {
  Random random(~seed, word);
  if (random.uniform() >= share_that_matters) return 0;
  return random.uniform(-largest_true_weight, largest_true_weight);
}

}  // namespace

Examples generate_sparse(Range rows, std::int64_t features, int words_in_a_row, std::uint64_t seed,
                         const std::function<void()>& check_for_stop) {
  Examples examples;
  examples.entries.reserve(rows.size() * words_in_a_row);
  const double log_range = std::log(static_cast<double>(features) + 1);
  KeyAllocator keys;
  std::vector<Feature> words(words_in_a_row);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    if (row % rows_between_checks == 0) check_for_stop();
    Random random(seed, row);
    for (Feature& word : words) {
      word = std::min(static_cast<Feature>(std::exp(random.uniform() * log_range)),
                      static_cast<Feature>(features));
    }
    std::ranges::sort(words);

    const std::size_t first = examples.entries.size();
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (i == 0 || words[i] != words[i - 1]) {
        examples.entries.push_back({keys.key_of(words[i], examples), 0});
      }
      examples.entries.back().value += std::log1p(static_cast<float>(words[i]));
    }
    const auto entries = std::span(examples.entries).subspan(first);
    float square = 0;
    for (const Entry entry : entries) square += entry.value * entry.value;
    double score = 0;
    for (Entry& entry : entries) {
      entry.value /= std::sqrt(square);
      score += entry.value * true_weight(seed, examples.feature_of(entry.key));
    }
    examples.end_row(random.uniform() * (1 + std::exp(-score)) < 1 ? 1 : 0);
  }
  return examples;
}

}  // namespace dist::learn
