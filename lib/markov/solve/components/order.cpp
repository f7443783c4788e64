// Dataflow solves what lies on one rank. What it leaves can reach a component that spans ranks, and
// colouring finds those, beginning with the states that were found last. Small ones then move to
// single ranks, and all ranks solve a large one where it lies.

#include "markov/solve/components/order.hpp"

#include <numeric>

#include "base/random.hpp"
#include "markov/solve/components/colouring.hpp"
#include "markov/solve/components/dataflow.hpp"
#include "markov/solve/components/gather.hpp"
#include "markov/solve/components/solve_component.hpp"

namespace dist::markov {
namespace {

using Colour = Colouring::Colour;

class SpanningComponents {
 public:
  SpanningComponents(const Equations& equations, SolverContext& context, Dataflow& dataflow)
      : equations_(equations),
        graph_(equations.graph),
        comm_(graph_.comm()),
        context_(context),
        dataflow_(dataflow),
        most_gathered_(context.thresholds.most_states_gathered) {
    if (most_gathered_ > 0)
      most_gathered_ =
          std::max<std::int64_t>(most_gathered_, graph_.total_states / comm_.size() / 4);
  }

  // These are this rank's part of some states that lead to no other open one. The last are the
  // first seeds.
  void solve(std::vector<Index> states) {
    // While each step halves the open states, most of them lie on no such component, and need no
    // colour.
    bool is_lazy = true;
    for (std::int64_t before = std::numeric_limits<std::int64_t>::max();;) {
      std::erase_if(states, [&](Index state) { return !is_open(equations_.values[state]); });
      const std::int64_t open = count(states);
      if (open == 0) return;
      is_lazy = is_lazy && open <= before / 2;
      before = open;
      if (open <= context_.thresholds.least_coloured) {
        return gather(states, std::vector<int>(states.size()));
      }
      Colouring colouring(equations_);
      const Colour large = colour(colouring, states, open, is_lazy);
      std::vector<Index> lesser;
      std::ranges::copy_if(states, std::back_inserter(lesser),
                           [&](Index state) { return colouring.of(state) < large; });
      if (count(lesser) > 0) gather(lesser, ranks_for(colouring, lesser));
      if (large != Colouring::none) solve_in_place(colouring, large);
    }
  }

 private:
  std::int64_t count(std::span<const Index> states) const {
    return allreduce(comm_, std::ssize(states), Sum{});
  }

  // Colours all the states, or only a first batch. It stops at a class that is too large for one
  // rank, and returns its colour.
  Colour colour(Colouring& colouring, std::span<const Index> states, std::int64_t open,
                bool is_lazy) const {
    // Each batch costs some rounds, but in a large one, upstream seeds take what lies downstream.
    constexpr std::int64_t batches = 16, growth = 4;
    std::vector<Index> seeds;
    std::size_t left = states.size();
    for (std::int64_t wanted = 1, done = 0; done < open;) {
      for (seeds.clear(); left > 0 && std::ssize(seeds) < wanted; --left) {
        if (colouring.of(states[left - 1]) == Colouring::none) seeds.push_back(states[left - 1]);
      }
      const std::vector<Index> coloured = colouring.spread(seeds);
      const std::int64_t found = count(coloured);
      if (found > most_gathered_) {
        for (const Colouring::Class& one : colouring.classes_among(coloured)) {
          if (one.states > most_gathered_) return one.colour;
        }
      }
      if (is_lazy) break;
      done += found;
      if (found * batches < open) wanted *= growth;
    }
    return Colouring::none;
  }

  // The largest classes go first, each to the rank with the least. The others go to their seeds.
  std::vector<int> ranks_for(const Colouring& colouring, std::span<const Index> states) const {
    const std::vector<Colouring::Class> classes = colouring.classes_among(states);
    std::vector<std::size_t> largest_first(classes.size());
    std::iota(largest_first.begin(), largest_first.end(), 0);
    std::ranges::stable_sort(largest_first, std::greater{},
                             [&](std::size_t k) { return classes[k].states; });
    std::vector<std::int64_t> loads(comm_.size());
    std::vector<int> rank_of_class(classes.size());
    for (const std::size_t k : largest_first) {
      const auto least = std::ranges::min_element(loads);
      *least += classes[k].states;
      rank_of_class[k] = static_cast<int>(least - loads.begin());
    }
    std::vector<int> ranks;
    ranks.reserve(states.size());
    for (const Index state : states) {
      const Colour own = colouring.of(state);
      const auto found = std::ranges::lower_bound(classes, own, {}, &Colouring::Class::colour);
      const bool is_sampled = found != classes.end() && found->colour == own;
      ranks.push_back(is_sampled ? rank_of_class[found - classes.begin()]
                                 : Colouring::rank_of(own));
    }
    return ranks;
  }

  void gather(std::span<const Index> states, std::span<const int> ranks) {
    solve_gathered(
        equations_, states, ranks,
        [&](const Equations& moved) { solve_components(moved, context_); }, context_);
    dataflow_.pass_on(states);
  }

  // A class is its root's component, and what only that leads to. The rest goes first if it is
  // much.
  void solve_in_place(const Colouring& colouring, Colour large) {
    constexpr std::int64_t few = 16;
    std::vector<Index> states;
    std::ranges::copy_if(dataflow_.postorder(), std::back_inserter(states), [&](Index state) {
      return colouring.of(state) == large && is_open(equations_.values[state]);
    });
    const std::int64_t size = count(states);
    if (size == 0) return;
    std::vector<Index> rest;
    {
      const Component component = restrict_to(equations_, states, context_);
      const BackwardSearch search(component.graph);
      const std::vector<bool> is_member =
          search.reaches([&](Index k) { return colouring.is_root(states[k]); });
      for (std::size_t k = 0; k < states.size(); ++k) {
        if (!is_member[k]) rest.push_back(states[k]);
      }
      if (few * count(rest) <= size) {
        adopt(equations_, states, component.graph.first_row,
              solve_component(component, search, equations_.objective, context_));
        return dataflow_.pass_on(states);
      }
    }
    // The order of finding has failed as a guide, and a random seed halves a chain of components.
    std::ranges::sort(rest, {}, [](Index state) { return scramble(state); });
    solve(std::move(rest));
  }

  const Equations& equations_;
  const Block& graph_;
  Comm& comm_;
  SolverContext& context_;
  Dataflow& dataflow_;
  std::int64_t most_gathered_;
};

}  // namespace

void solve_components(const Equations& equations, SolverContext& context) {
  context.solve_nested = solve_components;
  Dataflow dataflow(equations, context);
  dataflow.solve_all_it_can();
  if (equations.graph.comm().size() == 1) return;
  std::vector<Index> open;
  for (const Index state : equations.graph.all_states()) {
    if (is_open(equations.values[state])) open.push_back(state);
  }
  SpanningComponents(equations, context, dataflow).solve(std::move(open));
}

}  // namespace dist::markov
