#include "markov/check/multi/chain.hpp"

#include <numeric>

#include "markov/solve/long_run/balance.hpp"
#include "markov/solve/solve_equations.hpp"

namespace dist::markov::multi {

Chain::Chain(const Flow& flow,
             const std::function<void(Index, std::vector<Product::Step>&)>& add_steps)
    : flow_(flow),
      product_(flow.graph(), flow.start(), Product::Rows::mixed,
               [&](Product::Member member, std::vector<Product::Step>& steps) {
                 if (!flow.is_end(member.state)) add_steps(member.state, steps);
               }) {}

Chain::Chain(const Flow& flow, std::span<const Index> policy)
    : Chain(flow, [&](Index state, std::vector<Product::Step>& steps) {
        steps.push_back({policy[state], 0});
      }) {}

Bounds Chain::evaluate(std::span<const double> amounts, std::span<Bounds> values,
                       SolverContext& context) const {
  const Block& chain = graph();
  std::vector<Bounds> own(chain.slots.count);
  for (const Index state : chain.all_states())
    own[state] = flow_.is_end(state_of(state)) ? exactly(0) : open_with(values[state_of(state)]);
  const Array<double> rewards = product_.by_row(amounts);
  solve_equations(
      {.graph = chain, .objective = {.staying = infinity}, .values = own, .rewards = rewards},
      context);
  for (const Index state : chain.all_states()) values[state_of(state)] = own[state];
  return flow_.at_start(own);
}

std::vector<double> Chain::visits(const Thresholds& thresholds) const {
  const Block& chain = graph();
  const auto phase = chain.comm().phase(Profile::Phase::evaluate);
  std::vector<Index> number(chain.slots.count), entry_of(chain.slots.count, -1);
  std::iota(number.begin(), number.begin() + chain.states(), chain.first_state);
  chain.layout->share(number);
  linear::System jumps;
  for (const Index state : chain.all_states()) {
    const Index first = jumps.entries();
    chain.for_each_transition(chain.first_row[state], [&](Index next, double chance) {
      if (next == state) return;
      if (entry_of[next] < first) {
        entry_of[next] = jumps.entries();
        jumps.add(number[next], 0);
      }
      jumps.weight[entry_of[next]] += chance;
    });
    jumps.end_row(0);
  }
  std::vector<double> start(chain.states());
  for (const Index state : flow_.start()) start[state] = 1;
  return expected_visits(chain.group(), std::move(jumps), start, thresholds.linear).visits;
}

}  // namespace dist::markov::multi
