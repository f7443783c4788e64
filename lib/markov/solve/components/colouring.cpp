#include "markov/solve/components/colouring.hpp"

#include "base/random.hpp"

namespace dist::markov {

// A solved state has the least colour, so that none spreads to it.
Colouring::Colouring(const Equations& equations)
    : graph_(equations.graph), colours_(equations.values.size()) {
  std::ranges::transform(equations.values, colours_.begin(),
                         [](Bounds value) { return is_open(value) ? none : 0; });
}

Colouring::Colour Colouring::own_colour(Index state) const {
  const Colour rank = graph_.comm().rank();
  return batch_ << 52 | scramble(state * most_ranks + rank) >> 32 << 20 | rank;
}

std::vector<Index> Colouring::spread(std::span<const Index> seeds) {
  ++batch_;
  std::vector<Index> coloured, ghosts, queue;
  // The least colours spread first, so that few states change theirs twice.
  std::vector<std::pair<Colour, Index>> sources;
  const auto lower = [&](Index state, Colour colour) {
    if (std::exchange(colours_[state], colour) == none) coloured.push_back(state);
  };
  const auto arrive = [&](Index state, Colour colour) {
    if (colours_[state] <= colour) return;
    lower(state, colour);
    sources.emplace_back(colour, state);
  };
  for (const Index seed : seeds) arrive(seed, own_colour(seed));

  for (Rounds rounds(graph_.group()); rounds.go_on(); ghosts.clear()) {
    std::ranges::stable_sort(sources, std::greater{}, &std::pair<Colour, Index>::first);
    std::int64_t work = 0;
    while (!sources.empty() && work < rounds.quantum()) {
      const Colour colour = sources.back().first;
      for (queue.clear(); !sources.empty() && sources.back().first == colour; sources.pop_back()) {
        if (colours_[sources.back().second] == colour) queue.push_back(sources.back().second);
      }
      std::size_t next = 0;
      for (; next < queue.size() && work < rounds.quantum(); ++next, ++work) {
        graph_.prefetch_successors(queue, next, colours_.data());
        for (const Index slot : graph_.successors(queue[next])) {
          if (colours_[slot] <= colour) continue;
          if (slot >= graph_.states()) colours_[slot] = colour;
          lower(slot, colour);
          (slot < graph_.states() ? queue : ghosts).push_back(slot);
        }
      }
      for (std::size_t k = queue.size(); k-- > next;) sources.emplace_back(colour, queue[k]);
    }
    rounds.report(work, !sources.empty());
    graph_.layout->send_back(ghosts, std::span{colours_}, arrive, &rounds);
  }
  return coloured;
}

std::vector<Colouring::Class> Colouring::classes_among(std::span<const Index> states) const {
  constexpr std::int64_t samples = 4096;
  const std::int64_t stride = 1 + allreduce(graph_.comm(), std::ssize(states), Sum{}) / samples;
  std::vector<Colour> sample;
  Random random(graph_.comm().rank());
  for (std::int64_t first = 0; first < std::ssize(states); first += stride) {
    const std::int64_t k = first + random.below(stride);
    if (k < std::ssize(states)) sample.push_back(of(states[k]));
  }
  sample = allgather_joined(graph_.comm(), sample);
  std::ranges::sort(sample);
  std::vector<Class> classes;
  for (const Colour colour : sample) {
    if (classes.empty() || classes.back().colour != colour) classes.push_back({colour, 0});
    classes.back().states += stride;
  }
  return classes;
}

}  // namespace dist::markov
