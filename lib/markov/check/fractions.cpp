#include "markov/check/fractions.hpp"

#include <map>
#include <queue>
#include <set>

#include "markov/graph/end_components.hpp"
#include "markov/solve/components/order.hpp"
#include "markov/solve/linear/state_elimination.hpp"

namespace dist::markov {

Fractions::Fractions(Subdomain graph, std::vector<mpq_class> probabilities, SolverContext& context)
    : rewards(graph.rows()),
      values(graph.states()),
      is_infinite(graph.states()),
      policy(graph.first_row.begin(), graph.first_row.end() - 1),
      graph_(std::move(graph)),
      probabilities_(std::move(probabilities)),
      context_(context),
      is_open_(graph_.states()) {}

void Fractions::set(Index state, Bounds value) {
  is_open_[state] = is_open(value);
  is_infinite[state] = value.low == infinity;
  values[state] = value.low == 1 ? 1 : 0;
}

// Reducing a fraction takes time that is quadratic in its words.
void Fractions::charge(const mpq_class& result) {
  constexpr std::int64_t most_work = 30'000'000;
  const auto words = static_cast<std::int64_t>(mpz_size(result.get_num_mpz_t()) +
                                               mpz_size(result.get_den_mpz_t()));
  const std::int64_t work = 2 + words + words * words / 128;
  graph_.group().spend(32 * work);
  work_ += work;
  if (work_ > most_work) throw TooCostly();
}

mpq_class Fractions::value_of(Index row) {
  mpq_class sum = rewards[row];
  for (const Index k : graph_.transitions_of(row))
    charge(sum += probabilities_[k] * values[graph_.next_slot[k]]);
  return sum;
}

// A finite state has a row to an infinite one only under a minimum, which avoids it.
mpq_class Fractions::improve(Index state, const std::vector<bool>* is_allowed) {
  const Index chosen = policy[state];
  mpq_class best = value_of(chosen);
  for (const Index row : graph_.rows_of(state)) {
    const auto is_endless = [&](Index next) -> bool { return is_infinite[next]; };
    if (row == chosen || std::ranges::any_of(graph_.successors_of_row(row), is_endless)) continue;
    if (is_allowed != nullptr && !(*is_allowed)[row]) continue;
    mpq_class value = value_of(row);
    if (objective.maximize ? value <= best : value >= best) continue;
    best = std::move(value);
    policy[state] = row;
  }
  return best;
}

void Fractions::advance(std::span<const std::uint8_t> is_held, double steps, bool /*is_last*/) {
  auto count = static_cast<std::int64_t>(steps);
  for (std::vector<mpq_class> next = values; count > 0; --count) {
    for (Index state = 0; state < graph_.states(); ++state) {
      if (is_held.empty() || is_held[state] == 0) next[state] = improve(state);
    }
    if (next == values) return;
    values.swap(next);
  }
}

void Fractions::evaluate() {
  linear::StateElimination<mpq_class, mpq_class> system;
  system.reset(graph_.states());
  for (const Index state : graph_.all_states()) {
    auto& row = system[state];
    row.exit = is_open_[state] ? 0 : 1;
    row.known = is_open_[state] ? rewards[policy[state]] : values[state];
    if (!is_open_[state]) continue;
    for (const Index k : graph_.transitions_of(policy[state])) {
      const Index next = graph_.next_slot[k];
      if (is_open_[next]) {
        system.add(state, next, probabilities_[k]);
      } else {
        row.exit += probabilities_[k];
        charge(row.known += probabilities_[k] * values[next]);
      }
    }
    system.end_row(state);
  }
  const auto on_pivot = [&](auto& row) {
    if (row.moving != 0) return true;
    // A policy stays for ever only where that is free and finite.
    row.moving = row.exit = 1;
    row.known = objective.staying == 1 ? 1 : 0;
    return true;
  };
  const auto on_merge = [&](const auto& pivot, const auto& reader) {
    for (const auto& entry : pivot.entries) charge(entry.weight);
    charge(reader.known);
    charge(reader.exit);
    return true;
  };
  system.solve(on_pivot, on_merge);
  for (const Index state : graph_.all_states())
    charge(values[state] = std::move(system[state].known));
}

// The graph's policy is finite wherever one is, and a strict improvement keeps it so.
void Fractions::solve() {
  std::vector<Bounds> known(graph_.states());
  for (Index state = 0; state < graph_.states(); ++state)
    known[state] = is_open_[state] ? open_value : exactly(values[state].get_d());
  std::vector<double> pays(graph_.rows());
  std::ranges::transform(rewards, pays.begin(), [](const mpq_class& x) { return sgn(x); });
  Objective by_graph = objective;
  by_graph.graph_only = true;
  solve_components({graph_, by_graph, known, pays, 0, policy}, context_);
  for (Index state = 0; state < graph_.states(); ++state)
    set(state, known[state].width() == 0 ? known[state] : open_value);

  for (std::vector<Index> before; before != policy;) {
    before = policy;
    evaluate();
    for (Index state = 0; state < graph_.states(); ++state) {
      if (is_open_[state] && graph_.rows_of(state).size() > 1) improve(state);
    }
  }
}

// For each state, the first of its closed class under the policy, or none.
std::vector<Index> Fractions::anchors() const {
  Model chain;
  for (const Index row : policy) {
    for (const Index next : graph_.successors_of_row(row)) chain.add_transition(next, 1);
    chain.end_row();
    chain.end_state();
  }
  std::vector<Index> anchor_of = closed_classes(Subdomain(graph_.group(), std::move(chain)));
  std::map<Index, Index> first_of;
  for (const Index state : graph_.all_states()) {
    Index& anchor = anchor_of[state];
    const auto is_loop = [&](Index next) { return next == state; };
    if (std::ranges::all_of(graph_.successors_of_row(policy[state]), is_loop)) anchor = state;
    if (anchor != EndComponents::none) anchor = first_of.try_emplace(anchor, state).first->second;
  }
  return anchor_of;
}

void Fractions::evaluate_until(std::span<const Index> anchor_of) {
  for (const Index state : graph_.all_states())
    set(state, anchor_of[state] == state ? exactly(0) : open_value);
  evaluate();
}

// A closed class gains the reward of a return to one of its states, divided by its length.
void Fractions::evaluate_gains(std::span<const Index> anchor_of) {
  const auto of_a_return = [&] {
    evaluate_until(anchor_of);
    std::vector<mpq_class> sums(graph_.states());
    for (const Index state : graph_.all_states()) {
      if (anchor_of[state] == state) sums[state] = value_of(policy[state]);
    }
    return sums;
  };
  const std::vector<mpq_class> paid = of_a_return();
  rewards = durations;
  const std::vector<mpq_class> length = of_a_return();
  rewards.assign(graph_.rows(), 0);
  for (const Index state : graph_.all_states()) {
    const Index anchor = anchor_of[state];
    is_open_[state] = anchor == EndComponents::none;
    if (!is_open_[state]) charge(values[state] = paid[anchor] / length[anchor]);
  }
  evaluate();
}

// Multichain policy iteration: for a better gain, or else for a better bias at the same gain.
void Fractions::solve_long_run() {
  const std::vector<mpq_class> paid = rewards;
  for (std::vector<Index> before; before != policy;) {
    before = policy;
    const std::vector<Index> anchor_of = anchors();
    rewards = paid;
    evaluate_gains(anchor_of);
    if (graph_.rows() == graph_.states()) return;
    for (const Index state : graph_.all_states()) improve(state);
    if (before != policy) continue;

    std::vector<mpq_class> gains = values;
    std::vector<bool> keeps_gain(graph_.rows());
    for (const Index state : graph_.all_states()) {
      for (const Index row : graph_.rows_of(state)) {
        keeps_gain[row] = value_of(row) == gains[state];
        rewards[row] = paid[row] - gains[state] * durations[row];
      }
    }
    evaluate_until(anchor_of);
    for (const Index state : graph_.all_states()) improve(state, &keeps_gain);
    values = std::move(gains);
  }
}

}  // namespace dist::markov
