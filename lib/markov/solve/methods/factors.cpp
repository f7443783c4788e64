#include "markov/solve/methods/factors.hpp"

namespace dist::markov {
namespace {

// Nothing is subtracted, so in float64 each value has nearly all its digits, however small it is.
linear::Thresholds in_float64(linear::Thresholds thresholds) {
  thresholds.least_float32_leak = infinity;
  return thresholds;
}

}  // namespace

Factors::Factors(const Component& component, std::span<const Index> open_states,
                 const linear::Thresholds& thresholds)
    : component_(component),
      states_(open_states.begin(), open_states.end()),
      number_(component.graph.slots.count, -1),
      work_a_row_(thresholds.dissection_work),
      direct_(component.graph.group(), in_float64(thresholds),
              [this] { return pattern_of_all_rows(); }) {
  Comm& comm = component.graph.comm();
  Index number = Blocks(comm, std::ssize(states_)).first(comm.rank());
  for (const Index state : states_) number_[state] = number++;
  component.graph.layout->share(number_);
}

linear::System Factors::pattern_of_all_rows() const {
  linear::System pattern;
  std::vector<Index> last_reader(number_.size(), -1);
  for (const Index state : states_) {
    for (const Index next : component_.graph.successors(state)) {
      const Index column = number_[next];
      if (column >= 0 && std::exchange(last_reader[next], state) != state)
        pattern.column.push_back(column);
    }
    pattern.end_row(0);
  }
  return pattern;
}

bool Factors::evaluate(ComponentSolution& solution, double margin) {
  const Block& graph = component_.graph;
  const std::size_t count = states_.size();
  linear::System system;
  Scratch<double> lows(count), highs(count), solved(count), image(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Index row = solution.policy[states_[i]];
    const Exit& exit = component_.exits[row];
    double leak = exit.probability + margin;
    Pair known = exit.payoff();
    for (const Index k : graph.transitions_of(row)) {
      const Index next = graph.next_slot[k];
      if (number_[next] >= 0) {
        system.add(number_[next], graph.probability[k]);
      } else {
        leak += graph.probability[k];
        known += graph.probability[k] * pair_of(solution.values[next]);
      }
    }
    system.end_row(leak);
    lows[i] = known[0] - underflow;
    highs[i] = known[1] + 2 * margin * solution.values[states_[i]].high + underflow;
  }
  if (graph.group().any(policy_ != solution.policy) && !direct_.factor(system, work_a_row_))
    return false;
  policy_ = solution.policy;
  direct_.apply(lows, solved, image);
  lows.swap(solved);
  direct_.apply(highs, solved, image);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (graph.group().any(!std::ranges::all_of(solved, is_finite) ||
                        !std::ranges::all_of(lows, is_finite)))
    return false;
  for (std::size_t i = 0; i < count; ++i) {
    solution.values[states_[i]] = {std::max(lows[i], 0.0), std::max(solved[i], underflow)};
  }
  graph.layout->share(solution.values);
  return true;
}

}  // namespace dist::markov
