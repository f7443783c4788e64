#include "markov/transform/signature.hpp"

#include <tuple>

#include "base/random.hpp"

namespace dist::markov {

Signature::Row Signature::read_row(const Block& graph, std::span<const Name> names, Index row,
                                   double reward) {
  const auto first = static_cast<Index>(moves_.size());
  for (const Index k : graph.transitions_of(row))
    moves_.push_back({names[graph.next_slot[k]], graph.probability[k], graph.next_slot[k]});
  // Equal terms then give equal sums.
  if (std::ssize(moves_) > first + 1) {
    std::sort(moves_.begin() + first, moves_.end(), [](const Move& a, const Move& b) {
      return std::tie(a.name, a.probability) < std::tie(b.name, b.probability);
    });
  }
  Name hash = std::bit_cast<Name>(reward);
  Index last = first;
  for (const Move* move = moves_.begin() + first; move != moves_.end();) {
    Move sum = *move;
    for (++move; move != moves_.end() && move->name == sum.name; ++move)
      sum.probability += move->probability;
    const Name bits = (std::bit_cast<Name>(sum.probability) + 32) & ~Name{63};
    moves_[last++] = {sum.name, std::bit_cast<double>(bits), sum.slot};
    hash = scramble(hash + sum.name) + bits;
  }
  moves_.resize(last);
  return {hash, reward, first, last - first};
}

void Signature::read(const Block& graph, std::span<const double> rewards,
                     std::span<const Name> names, Index state) {
  rows_.resize(0);
  moves_.resize(0);
  for (const Index row : graph.rows_of(state))
    rows_.push_back(read_row(graph, names, row, rewards.empty() ? 0 : rewards[row]));
  if (rows_.size() == 1) return;
  std::ranges::sort(rows_, {}, &Row::hash);
  const auto repeats = std::ranges::unique(rows_, [&](const Row& a, const Row& b) {
    return a.hash == b.hash && a.reward == b.reward &&
           std::ranges::equal(moves_of(a), moves_of(b), [](const Move& x, const Move& y) {
             return x.name == y.name && x.probability == y.probability;
           });
  });
  rows_.resize(rows_.size() - repeats.size());
}

Signature::Name Signature::hash() const {
  Name sum = 0;
  for (const Row& row : rows_) sum += scramble(row.hash);
  return sum;
}

void Signature::append_to(std::vector<Name>& words) const {
  words.push_back(rows_.size());
  for (const Row& row : rows_) {
    words.insert(words.end(), {std::bit_cast<Name>(row.reward), static_cast<Name>(row.count)});
    for (const Move& move : moves_of(row))
      words.insert(words.end(), {move.name, std::bit_cast<Name>(move.probability)});
  }
}

}  // namespace dist::markov
