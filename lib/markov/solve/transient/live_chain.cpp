#include "markov/solve/transient/live_chain.hpp"

#include "markov/graph/backward_search.hpp"
#include "markov/solve/bellman/intervals.hpp"

namespace dist::markov {
namespace {

std::vector<Index> in_order(const TimedEquations& timed, const std::vector<bool>& is_live,
                            Field innermost) {
  std::vector<Index> states;
  for (const Index state : timed.equations.graph.all_states()) {
    if (is_live[state]) states.push_back(state);
  }
  if (timed.words == 0) return states;
  const int words = timed.words + (innermost.mask != 0 ? 1 : 0);
  Buffer<Word> keys(states.size() * words);
  for (Word* key = keys.data(); const Index state : states) {
    std::copy_n(&timed.variables[std::size_t{1} * timed.words * state], timed.words, key);
    if (innermost.mask != 0) {
      key[timed.words] = innermost.of(key);
      innermost.set(key, 0);
    }
    key += words;
  }
  std::vector<Index> order = sorted_order(keys, words);
  for (Index& place : order) place = states[place];
  return order;
}

}  // namespace

std::vector<bool> find_live_states(const TimedEquations& timed) {
  const Equations& equations = timed.equations;
  const Block& graph = equations.graph;
  const auto phase = graph.comm().phase(Profile::Phase::graph);
  const auto moves = [&](Index state) {
    return timed.is_held.empty() || timed.is_held[state] == 0;
  };
  const BackwardSearch search(graph, [&](Index state, Index) { return moves(state); });
  std::vector<bool> is_live = search.reaches(
      [&](Index state) { return equations.values[state].high > 0 || equations.reward(state) > 0; });
  const std::vector<bool> may_fail =
      equations.objective.is_probability
          ? search.reaches([&](Index state) { return equations.values[state].low < 1; })
          : is_live;
  for (const Index state : graph.all_states()) {
    is_live[state] = is_live[state] && may_fail[state] && moves(state) &&
                     (equations.reward(state) > 0 || !graph.is_absorbing(state));
  }
  return is_live;
}

LiveChain live_chain(const TimedEquations& timed, const std::vector<bool>& is_live,
                     Field innermost) {
  // Every state then stays put now and then, so that the steps settle as the times do.
  constexpr double slack = 1.02;
  const Equations& equations = timed.equations;
  const Block& graph = equations.graph;
  const auto phase = graph.comm().phase(Profile::Phase::partition);
  std::vector<Index> states = in_order(timed, is_live, innermost);
  const Blocks blocks(graph.comm(), std::ssize(states));
  Buffer<Index> number(graph.slots.count, -1);
  for (Index next = blocks.first(graph.comm().rank()); const Index state : states)
    number[state] = next++;
  graph.layout->share(number);
  graph.layout->share(equations.values);

  double fastest = 0;
  for (const Index state : graph.all_states()) {
    double leaving = 0;
    for (const Index k : graph.transitions_of(state))
      leaving += graph.next_slot[k] != state ? graph.probability[k] : 0;
    if (is_live[state]) fastest = std::max(fastest, leaving * timed.rates.exit[state]);
  }
  fastest = graph.group().max(fastest);
  const double uniform_rate = fastest > 0 ? slack * fastest : 1;

  Model moves;
  Buffer<double> escape(states.size(), 0);
  Buffer<Bounds> inflow(states.size());
  for (std::size_t place = 0; place < states.size(); ++place) {
    prefetch_after(equations, states, place, number.data());
    const Index state = states[place];
    const double speed = timed.rates.exit[state] / uniform_rate;
    Pair brought = pair_of(exactly(equations.reward(state) / uniform_rate));
    for (const Index k : graph.transitions_of(state)) {
      const Index next = graph.next_slot[k];
      const double chance = speed * graph.probability[k];
      if (number[next] < 0) {
        escape[place] += chance;
        brought += chance * pair_of(equations.values[next]);
      } else if (next != state) {
        moves.add_transition(number[next], chance);
      }
    }
    inflow[place] = bounds_of(brought);
    moves.end_row();
    moves.end_state();
  }
  return {std::move(states), uniform_rate,
          Subdomain(graph.group(), std::move(moves), Numbering::ghosts_last), std::move(escape),
          std::move(inflow)};
}

}  // namespace dist::markov
