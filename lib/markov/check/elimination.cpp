#include "markov/check/elimination.hpp"

#include <cmath>
#include <queue>

#include "markov/graph/strong_components.hpp"

namespace dist::check {
namespace {

// Fill-in may take this many entries, besides a few for each transition.
constexpr std::int64_t most_fill = 1 << 23;
// A weight may underflow, and so be off by 1e-4950. Over this many steps, or even their square,
// that changes a value by far less than it is widened for underflow.
constexpr long double most_steps = 1e2000L;

}  // namespace

Elimination::Elimination(const Component& component, std::span<const Index> open_states,
                         Effort& effort)
    : component_(component),
      effort_(effort),
      is_open_(component.graph.states()),
      number_(component.graph.states(), -1) {
  for (const Index state : open_states) is_open_[state] = 1;
}

bool Elimination::evaluate(ComponentSolution& solution, double margin, std::int64_t budget) {
  const Graph& graph = component_.graph;
  const auto successors = [&](Index state) {
    return is_open_[state] != 0 ? graph.successors_of_row(solution.policy[state])
                                : std::span<const Index>{};
  };
  const graph::StrongComponents parts =
      graph::strong_components(graph.states(), successors, effort_.pause);
  budget_ = budget;
  for (Index part = 0; part < parts.count(); ++part) {
    const Index state = parts.members(part)[0];
    if (is_open_[state] == 0) continue;
    if (parts.members(part).size() > 1 || std::ranges::count(successors(state), state) > 0) {
      if (!solve_cycle(parts.members(part), solution, margin)) return false;
      continue;
    }
    const Exit& exit = component_.exits[solution.policy[state]];
    Pair sum = exit.reward + exit.probability * pair_of(exit.value);
    for (const Index k : graph.transitions_of(solution.policy[state])) {
      sum += graph.probability[k] * pair_of(solution.values[graph.next[k]]);
    }
    if (!(sum[1] < std::numeric_limits<double>::max() / 4)) return false;
    solution.values[state] =
        bounds_of(greater(widened(sum, margin > 0 ? margin : effort_.rounding), Pair{0, 0}));
  }
  return true;
}

bool Elimination::solve_cycle(std::span<const Index> states, ComponentSolution& solution,
                              double margin) {
  const auto count = static_cast<Index>(states.size());
  load(states, solution, margin);

  // Markowitz's rule: the state whose elimination can fill the fewest entries goes first. A cost
  // that has risen is found when its state comes up.
  const auto key_of = [&](Index k) {
    const auto cost = rows_[k].entries.size() * rows_[k].live_readers;
    return std::min<std::uint64_t>(cost, mdp::max_index) << 32 | static_cast<std::uint64_t>(k);
  };
  std::vector<std::uint64_t> keys(count);
  for (Index k = 0; k < count; ++k) keys[k] = key_of(k);
  std::priority_queue queue(std::greater{}, std::move(keys));
  std::vector<Index> order;
  order.reserve(count);
  while (!queue.empty()) {
    const std::uint64_t key = queue.top();
    const auto pivot = static_cast<Index>(key & mdp::max_index);
    queue.pop();
    if (key_of(pivot) > key) {
      queue.push(key_of(pivot));
    } else if (eliminate(pivot)) {
      order.push_back(pivot);
    } else {
      return false;
    }
  }

  const double error =
      margin > 0
          ? 0
          : std::expm1(2.02 *
                       (count * effort_.rounding +
                        roundings_ * static_cast<double>(std::numeric_limits<Real>::epsilon())));
  std::ranges::reverse(order);
  for (const Index k : order) {
    Row& row = rows_[k];
    for (const Entry& entry : row.entries) {
      row.low += entry.weight * rows_[entry.to].low;
      row.high += entry.weight * rows_[entry.to].high;
      row.steps += entry.weight * rows_[entry.to].steps;
    }
    row.steps /= row.moving;
    if (!(row.steps < most_steps)) return false;
    row.low /= row.moving;
    row.high /= row.moving;
    if (!(row.high < std::numeric_limits<double>::max() / 4)) return false;
    const Pair value{static_cast<double>(row.low), static_cast<double>(row.high)};
    solution.values[states[k]] = bounds_of(greater(widened(value, error), Pair{0, 0}));
  }
  return true;
}

void Elimination::load(std::span<const Index> states, const ComponentSolution& solution,
                       double margin) {
  const Graph& graph = component_.graph;
  if (rows_.size() < states.size()) rows_.resize(states.size());
  for (Index k = 0; k < std::ssize(states); ++k) {
    number_[states[k]] = k;
    Row& row = rows_[k];
    row.entries.clear();
    row.readers.clear();
    row.live_readers = 0;
    row.is_eliminated = false;
  }
  room_ = most_fill + 4 * std::int64_t{graph.transitions()};
  roundings_ = 0;
  for (Index k = 0; k < std::ssize(states); ++k) {
    Row& row = rows_[k];
    const Index chosen = solution.policy[states[k]];
    const Exit& exit = component_.exits[chosen];
    const Bounds old = solution.values[states[k]];
    const Real floor = margin > 0 ? underflow : 0;
    row.exit = exit.probability;
    row.steps = 1;
    row.low = exit.reward + row.exit * exit.value.low - floor;
    row.high = exit.reward + row.exit * exit.value.high + (2 * margin * old.high + floor);
    row.exit += margin;
    for (const Index t : graph.transitions_of(chosen)) {
      const Index to = number_[graph.next[t]];
      const Real weight = graph.probability[t];
      if (to < 0) {
        row.exit += weight;
        row.low += weight * solution.values[graph.next[t]].low;
        row.high += weight * solution.values[graph.next[t]].high;
      } else if (to != k) {
        add_entry(k, to, weight);
      }
    }
    for (const Entry& entry : row.entries) rows_[entry.to].place = -1;
  }
  for (const Index state : states) number_[state] = -1;
}

inline void Elimination::add_entry(Index from, Index to, Real weight) {
  std::vector<Entry>& entries = rows_[from].entries;
  Row& target = rows_[to];
  if (target.place >= 0) {
    entries[target.place].weight += weight;
    return;
  }
  target.place = static_cast<Index>(entries.size());
  entries.push_back({weight, to});
  target.readers.push_back(from);
  ++target.live_readers;
  --room_;
}

bool Elimination::eliminate(Index pivot) {
  Row& row = rows_[pivot];
  row.moving = row.exit;
  for (const Entry& entry : row.entries) {
    row.moving += entry.weight;
    --rows_[entry.to].live_readers;
  }
  if (row.moving == 0) return false;
  row.is_eliminated = true;
  roundings_ += static_cast<double>((row.entries.size() + 4) * (row.live_readers + 2));
  for (const Index reader : row.readers) {
    if (rows_[reader].is_eliminated) continue;
    const auto work = std::ssize(row.entries) + std::ssize(rows_[reader].entries);
    budget_ -= work;
    if (is_exhausted()) return false;
    effort_.spend(work);
    merge(reader, pivot);
  }
  return true;
}

void Elimination::merge(Index reader, Index pivot) {
  Row& row = rows_[reader];
  const Row& source = rows_[pivot];
  const auto link = std::ranges::find(row.entries, pivot, &Entry::to);
  const Real share = link->weight / source.moving;
  *link = row.entries.back();
  row.entries.pop_back();
  row.exit += share * source.exit;
  row.low += share * source.low;
  row.high += share * source.high;
  row.steps += share * source.steps;
  for (Index place = 0; const Entry& entry : row.entries) rows_[entry.to].place = place++;
  for (const Entry& entry : source.entries) {
    if (entry.to != reader) add_entry(reader, entry.to, share * entry.weight);
  }
  for (const Entry& entry : row.entries) rows_[entry.to].place = -1;
}

}  // namespace dist::check
