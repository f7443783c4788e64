#include "markov/graph/path.hpp"

#include "markov/graph/backward_search.hpp"

namespace dist::markov {
namespace {

constexpr Index out_of_reach = max_index;

// For each slot.
std::vector<Index> steps_to(const Block& graph, std::span<const std::uint8_t> through,
                            std::span<const std::uint8_t> targets) {
  std::vector<Index> steps(graph.slots.count, out_of_reach), queue;
  for (const Index state : graph.all_states()) {
    if (targets[state] == 0) continue;
    steps[state] = 0;
    queue.push_back(state);
  }
  const BackwardSearch search(
      graph, [&](Index state, Index) { return through[state] != 0 && targets[state] == 0; });
  // A narrow model has millions of levels, but lies on one rank, which need not wait at each.
  const bool by_levels = graph.group().any(graph.slots.count > graph.states());
  const auto visit = [&](Index slot, Arc arc) {
    if (steps[arc.state] != out_of_reach) return;
    steps[arc.state] = steps[slot] + 1;
    queue.push_back(arc.state);
  };
  search.run(queue, std::span{steps}, visit, by_levels);
  return steps;
}

}  // namespace

std::optional<Path> find_shortest_path(const Block& graph, const std::vector<bool>& starts,
                                       std::span<const std::uint8_t> through,
                                       std::span<const std::uint8_t> targets) {
  std::vector<Index> steps = steps_to(graph, through, targets);
  std::optional<Index> here;
  for (const Index state : graph.all_states()) {
    if (starts[state] && (!here || steps[state] < steps[*here])) here = state;
  }
  const std::vector<Index> nearest = allgather(graph.comm(), here ? steps[*here] : out_of_reach);
  const auto best = std::ranges::min_element(nearest);
  if (*best == out_of_reach) return std::nullopt;
  if (best - nearest.begin() != graph.comm().rank()) here.reset();

  Path path{.length = *best};
  for (Rounds rounds(graph.group()); rounds.go_on();) {
    std::vector<Path::Step>& leg = path.legs.emplace_back();
    std::vector<Index> ghost;
    while (here) {
      const Index state = *std::exchange(here, std::nullopt);
      leg.push_back({path.length - steps[state], state, 0});
      if (steps[state] == 0) break;
      const std::span<const Index> successors = graph.successors(state);
      const auto next =
          std::ranges::find_if(successors, [&](Index slot) { return steps[slot] < steps[state]; });
      leg.back().transition = static_cast<Index>(next - successors.begin());
      if (*next < graph.states()) {
        here = *next;
      } else {
        ghost = {*next};
      }
    }
    rounds.report(std::ssize(leg), false);
    graph.layout->send_back(
        ghost, std::span{steps}, [&](Index slot, Index) { here = slot; }, &rounds);
  }
  return path;
}

}  // namespace dist::markov
