// Dijkstra's algorithm on each rank, which takes a state up again if another finds a cheaper way.

#include "markov/solve/budget/least_spent.hpp"

#include <map>

namespace dist::markov {

std::vector<double> least_spent(const Block& graph, const Budget& budget,
                                std::span<const Index> seeds,
                                std::span<const std::uint8_t> is_end) {
  const auto phase = graph.comm().phase(Profile::Phase::graph);
  // Sums below this are exact.
  const auto most =
      static_cast<double>(std::min(budget.counters.back().top, std::int64_t{1} << 52));
  std::vector<double> spent(graph.slots.count, infinity);
  std::map<double, std::vector<Index>> queue;
  std::vector<Index> ghosts;
  const auto arrive = [&](Index slot, double amount) {
    if (amount >= spent[slot]) return;
    spent[slot] = amount;
    (slot < graph.states() ? queue[amount] : ghosts).push_back(slot);
  };
  for (const Index seed : seeds) arrive(seed, 0);
  for (Rounds rounds(graph.group()); rounds.go_on();) {
    std::int64_t work = 0;
    for (; !queue.empty() && work < rounds.quantum(); ++work) {
      const double amount = queue.begin()->first;
      std::vector<Index>& cheapest = queue.begin()->second;
      const Index state = cheapest.back();
      cheapest.pop_back();
      if (cheapest.empty()) queue.erase(queue.begin());
      if (amount > spent[state] || is_end[state] != 0) continue;
      for (const Index row : graph.rows_of(state)) {
        const auto price = static_cast<double>(budget.prices[budget.price_of[row]].back());
        for (const Index next : graph.successors_of_row(row))
          arrive(next, std::min(amount + price, most));
      }
    }
    rounds.report(work, !queue.empty());
    if (graph.comm().size() == 1) {
      rounds.end_alone();
    } else {
      graph.layout->send_back(std::exchange(ghosts, {}), std::span(spent), arrive, &rounds);
    }
  }
  return spent;
}

}  // namespace dist::markov
