#include "markov/solve/certificates/elimination.hpp"

#include <cmath>
#include <queue>

#include "markov/graph/strong_components.hpp"

namespace dist::markov {
namespace {

// Fill-in may take this many entries, besides a few for each transition.
constexpr std::int64_t most_fill = 1 << 23;
// A weight may underflow, and so be off by 1e-4950. Over this many steps, or even their square,
// that changes a value by far less than it is widened for underflow.
constexpr long double longest_stay = 1e2000L;

}  // namespace

Elimination::Elimination(const Component& component, std::span<const Index> open_states,
                         SolverContext& context)
    : component_(component),
      context_(context),
      is_open_(component.graph.states()),
      number_(component.graph.states(), -1) {
  for (const Index state : open_states) is_open_[state] = 1;
}

bool Elimination::evaluate(ComponentSolution& solution, double margin, std::int64_t budget) {
  const Block& graph = component_.graph;
  const auto successors = [&](Index state) {
    return is_open_[state] != 0 ? graph.successors_of_row(solution.policy[state])
                                : std::span<const Index>{};
  };
  const StrongComponents parts = strong_components(graph.states(), successors, &graph.group());
  budget_ = budget;
  for (Index part = 0; part < parts.count(); ++part) {
    const Index state = parts.members(part)[0];
    if (is_open_[state] == 0) continue;
    if (parts.members(part).size() > 1 || std::ranges::count(successors(state), state) > 0) {
      if (!solve_class(parts.members(part), solution, margin)) return false;
      continue;
    }
    const Pair sum = component_.value_of(solution.policy[state], solution.values);
    if (!(sum[1] < std::numeric_limits<double>::max() / 4)) return false;
    solution.values[state] =
        bounds_of(greater(widened(sum, margin > 0 ? margin : context_.rounding), Pair{0, 0}));
  }
  return true;
}

bool Elimination::solve_class(std::span<const Index> states, ComponentSolution& solution,
                              double margin) {
  const auto count = static_cast<Index>(states.size());
  load(states, solution, margin);

  double roundings = 0;
  const auto on_pivot = [&](const auto& row) {
    roundings += static_cast<double>((row.entries.size() + 4) * (row.live_readers + 2));
    return row.moving != 0;
  };
  const auto on_merge = [&](const auto& pivot, const auto& reader) {
    const auto work = std::ssize(pivot.entries) + std::ssize(reader.entries);
    budget_ -= work;
    component_.graph.group().spend(work);
    return !is_exhausted();
  };
  if (!system_.solve(on_pivot, on_merge)) return false;

  constexpr auto precision = static_cast<double>(std::numeric_limits<Real>::epsilon());
  const double error =
      margin > 0 ? 0 : std::expm1(2.02 * (count * context_.rounding + roundings * precision));
  for (Index k = 0; k < count; ++k) {
    const Sums& sums = system_[k].known;
    if (!(sums.steps < longest_stay && sums.high < std::numeric_limits<double>::max() / 4))
      return false;
    const Pair value{static_cast<double>(sums.low), static_cast<double>(sums.high)};
    solution.values[states[k]] = bounds_of(greater(widened(value, error), Pair{0, 0}));
  }
  return true;
}

void Elimination::load(std::span<const Index> states, const ComponentSolution& solution,
                       double margin) {
  const Block& graph = component_.graph;
  system_.reset(static_cast<Index>(states.size()));
  room_ = most_fill + 4 * std::int64_t{graph.transitions()};
  for (Index k = 0; const Index state : states) number_[state] = k++;
  for (Index k = 0; k < std::ssize(states); ++k) {
    auto& row = system_[k];
    const Index chosen = solution.policy[states[k]];
    const Exit& exit = component_.exits[chosen];
    const Real floor = margin > 0 ? underflow : 0, chance = exit.probability;
    const Real refund = 2 * margin * solution.values[states[k]].high + floor;
    row.exit = chance + margin;
    row.known = {exit.reward + chance * exit.value.low - floor,
                 exit.reward + chance * exit.value.high + refund, 1};
    for (const Index t : graph.transitions_of(chosen)) {
      const Index next = graph.next_slot[t];
      if (number_[next] >= 0) {
        system_.add(k, number_[next], graph.probability[t]);
      } else {
        row.exit += graph.probability[t];
        row.known +=
            Sums{solution.values[next].low, solution.values[next].high} * graph.probability[t];
      }
    }
    system_.end_row(k);
  }
  for (const Index state : states) number_[state] = -1;
}

}  // namespace dist::markov
