// In a closed class of a chain, the mean reward is that of a return to one of its states, divided
// by the return's length. Both are rewards until a target, and get bounds like any other.

#include <map>

#include "markov/check/end_components.hpp"
#include "parallel/collective/allgather.hpp"

namespace dist::check {
namespace {

constexpr Index no_class = graph::EndComponents::none;

// Collective. Where the chain is after a few steps from everywhere. Returns to a state that it
// favours are short, and so quick to solve for.
std::vector<double> likely_places(Comm& comm, const Graph& graph, Effort& effort) {
  constexpr int steps = 32;
  std::vector<double> mass(graph.slots(), 1), moved;
  for (int step = 0; step < steps; ++step) {
    moved.assign(graph.slots(), 0);
    for (Index state = 0; state < graph.states(); ++state) {
      for (const Index k : graph.transitions_of(state))
        moved[graph.next[k]] += mass[state] * graph.probability[k];
    }
    if (comm.size() > 1) {
      std::vector<std::vector<double>> outgoing(comm.size());
      for (int rank = 0; rank < comm.size(); ++rank) {
        outgoing[rank].assign(moved.begin() + graph.first_ghost[rank],
                              moved.begin() + graph.first_ghost[rank + 1]);
      }
      for (int rank = 0;
           const std::vector<double>& arrived : all_to_all(comm, std::move(outgoing))) {
        for (std::size_t k = 0; k < arrived.size(); ++k)
          moved[graph.read_by[rank][k]] += arrived[k];
        ++rank;
      }
    }
    // Half stays put, or a periodic chain would swing.
    for (Index state = 0; state < graph.states(); ++state)
      mass[state] = (mass[state] + moved[state]) / 2;
    effort.spend(comm, graph.transitions());
  }
  return mass;
}

struct ClosedClass {
  Index name;
  Index anchor;  // the state to return to
  double anchor_mass;
  Bounds gain;
};

// Keeps one entry for each name.
void merge_into(std::map<Index, ClosedClass>& classes, const ClosedClass& more) {
  ClosedClass& known = classes.try_emplace(more.name, more).first->second;
  known.gain = hull(known.gain, more.gain);
  if (more.anchor_mass > known.anchor_mass)
    known = {more.name, more.anchor, more.anchor_mass, known.gain};
}

// Collective.
std::map<Index, ClosedClass> on_all_ranks(Comm& comm, const std::map<Index, ClosedClass>& mine) {
  std::vector<ClosedClass> list;
  list.reserve(mine.size());
  for (const auto& [name, entry] : mine) list.push_back(entry);
  std::map<Index, ClosedClass> all;
  for (const ClosedClass& entry : allgather_joined(comm, list)) merge_into(all, entry);
  return all;
}

}  // namespace

void solve_long_run(Comm& comm, const Equations& equations, Effort& effort,
                    std::span<const Index> levels) {
  const Graph& graph = equations.graph;
  const explore::Blocks blocks(comm, graph.states());
  const Index first = blocks.first(comm.rank());
  const std::vector<Index> class_of = closed_classes(comm, graph, effort);
  const std::vector<double> mass = likely_places(comm, graph, effort);
  // At first a gain is only known to lie among its class's rewards.
  std::map<Index, ClosedClass> classes, anchored_here;
  for (Index state = 0; state < graph.states(); ++state) {
    if (class_of[state] == no_class) continue;
    merge_into(classes,
               {class_of[state], first + state, mass[state], equations.reward_bounds(state)});
  }
  classes = on_all_ranks(comm, classes);
  for (const auto& [name, entry] : classes) {
    if (blocks.owner(entry.anchor) == comm.rank()) anchored_here[name] = entry;
  }

  const auto of_a_return = [&](std::span<const double> rewards, double uniform_reward) {
    const Equations until{graph, {.staying = infinity}, equations.values, rewards, uniform_reward};
    for (Index state = 0; state < graph.states(); ++state) {
      until.values[state] = class_of[state] == no_class ? exactly(0) : open_value;
    }
    for (const auto& [name, entry] : anchored_here) until.values[entry.anchor - first] = exactly(0);
    solve(comm, until, effort, levels);
    std::vector<std::uint8_t> is_held(graph.states(), 1);
    for (const auto& [name, entry] : anchored_here) is_held[entry.anchor - first] = 0;
    take_steps(comm, until, is_held, 1, effort);
    std::map<Index, Bounds> sums;
    for (const auto& [name, entry] : anchored_here) sums[name] = until.values[entry.anchor - first];
    return sums;
  };
  const auto rewards = of_a_return(equations.rewards, equations.uniform_reward),
             lengths = of_a_return({}, 1);
  for (auto& [name, entry] : anchored_here) {
    const Bounds reward = rewards.at(name), length = lengths.at(name);
    const Pair ratio =
        widened(Pair{reward.low / length.high, reward.high / length.low}, effort.rounding);
    entry.gain = {std::max(ratio[0], entry.gain.low), std::min(ratio[1], entry.gain.high)};
  }
  classes = on_all_ranks(comm, anchored_here);

  for (Index state = 0; state < graph.states(); ++state) {
    const bool absorbs =
        std::ranges::all_of(graph.successors(state), [&](Index next) { return next == state; });
    equations.values[state] = class_of[state] != no_class ? classes.at(class_of[state]).gain
                              : absorbs                   ? equations.reward_bounds(state)
                                                          : open_value;
  }
  solve(comm, {graph, equations.goal, equations.values}, effort, levels);
}

}  // namespace dist::check
