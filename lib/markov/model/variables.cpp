#include "markov/model/variables.hpp"

namespace dist::markov {

std::vector<Index> sorted_order(std::span<const Word> states, int words) {
  std::vector<std::pair<Word, Index>> keyed(states.size() / words);
  for (std::size_t k = 0; k < keyed.size(); ++k) keyed[k] = {states[k * words], k};
  std::ranges::sort(keyed, [&](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    return comes_before(&states[std::size_t{1} * a.second * words],
                        &states[std::size_t{1} * b.second * words], words);
  });
  std::vector<Index> order(keyed.size());
  std::ranges::transform(keyed, order.begin(), [](const auto& item) { return item.second; });
  return order;
}

}  // namespace dist::markov
