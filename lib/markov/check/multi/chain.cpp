#include "markov/check/multi/chain.hpp"

#include <numeric>

#include "markov/solve/linear/solver.hpp"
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

// It counts the arrivals from other states, so that a long stay in one costs no digits.
std::vector<double> Chain::visits(const Thresholds& thresholds) const {
  const Block& chain = graph();
  const auto phase = chain.comm().phase(Profile::Phase::evaluate);
  std::vector<Index> number(chain.slots.count), entry_of(chain.slots.count, -1);
  std::iota(number.begin(), number.begin() + chain.states(), chain.first_state);
  chain.layout->share(number);
  std::vector<double> leaving(chain.states());
  linear::System jumps;
  for (const Index state : chain.all_states()) {
    const Index first = jumps.entries();
    chain.for_each_transition(chain.first_row[state], [&](Index next, double chance) {
      if (next == state) return;
      leaving[state] += chance;
      if (entry_of[next] < first) {
        entry_of[next] = jumps.entries();
        jumps.add(number[next], 0);
      }
      jumps.weight[entry_of[next]] += chance;
    });
    for (double& weight : std::span(jumps.weight).subspan(first)) weight /= leaving[state];
    jumps.end_row(leaving[state] > 0 ? 0 : 1);
  }
  linear::Solver solver(chain.group(), thresholds.linear);
  solver.set_system(transposed(chain.comm(), jumps));
  std::vector<double> start(chain.states()), visits(chain.states());
  for (const Index state : flow_.start()) start[state] = 1;
  solver.solve(start, visits, {.tolerance = 1e-15});
  for (const Index state : chain.all_states()) {
    if (leaving[state] > 0) visits[state] /= leaving[state];
  }
  return visits;
}

}  // namespace dist::markov::multi
