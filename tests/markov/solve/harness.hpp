#pragma once

// Small models written out in full, solved on threads and, as the oracle, by dense elimination.

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "base/random.hpp"
#include "markov/solve/solver.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::markov::testing {

using Exact = long double;

struct Choice {
  double cost = 0;
  std::map<Index, double> next;  // weights, of any sum
};
using Mdp = std::vector<std::vector<Choice>>;  // by state, then action; no `next` is unavailable

inline double total_weight(const Choice& choice) {
  double sum = 0;
  for (const auto& [next, weight] : choice.next) sum += weight;
  return sum;
}

inline Model block_of_model(const Mdp& whole, int part, int parts) {
  const Range block = block_of(std::ssize(whole), part, parts);
  Model model;
  model.total_states = static_cast<Index>(whole.size());
  model.first_state = static_cast<Index>(block.begin);
  for (auto state = block.begin; state < block.end; ++state) {
    for (Index action = 0; action < std::ssize(whole[state]); ++action) {
      const Choice& choice = whole[state][action];
      if (choice.next.empty()) continue;
      const double sum = total_weight(choice);
      for (const auto& [next, weight] : choice.next) model.add_transition(next, weight / sum);
      model.end_row(action, choice.cost);
    }
    model.end_state();
  }
  return model;
}

// Returns rank 0's solution, with the tables of all ranks joined stage by stage.
template <class Body>
Solution joined(int ranks, const Body& body) {
  const std::vector<Solution> parts = run_ranks(ranks, body, {.strict = true});
  Solution whole = parts.front();
  whole.table = {.stages = whole.table.stages};
  for (std::int64_t stage = 0; stage < whole.table.stages; ++stage) {
    for (const Solution& part : parts) {
      const std::int64_t states = std::ssize(part.table.values) / whole.table.stages;
      for (std::int64_t at = stage * states; at < (stage + 1) * states; ++at) {
        whole.table.values.push_back(part.table.values[at]);
        whole.table.actions.push_back(part.table.actions[at]);
      }
    }
  }
  return whole;
}

inline Solution solve_on(int ranks, const Mdp& whole, const Problem& problem,
                         const Options& options = {}) {
  return joined(ranks, [&](Comm& comm) {
    return solve(comm, block_of_model(whole, comm.rank(), ranks), problem, options);
  });
}

template <class Values>
Exact q_value(const Choice& choice, Exact discount, const Values& values) {
  Exact expected = 0, sum = 0;
  for (const auto& [next, weight] : choice.next) {
    expected += Exact{weight} * values[next];
    sum += weight;
  }
  return choice.cost + discount * expected / sum;
}

// I - discount * P is diagonally dominant, so elimination needs no pivoting.
inline std::vector<Exact> evaluate(const Mdp& whole, const std::vector<Index>& policy,
                                   Exact discount) {
  const std::size_t n = whole.size();
  std::vector<std::vector<Exact>> rows(n, std::vector<Exact>(n + 1));
  for (std::size_t state = 0; state < n; ++state) {
    const Choice& choice = whole[state].at(policy[state]);
    Exact sum = 0;
    for (const auto& [next, weight] : choice.next) sum += weight;
    for (const auto& [next, weight] : choice.next) rows[state][next] -= discount * weight / sum;
    rows[state][state] += 1;
    rows[state][n] = choice.cost;
  }
  for (std::size_t pivot = 0; pivot < n; ++pivot) {
    for (std::size_t row = 0; row < n; ++row) {
      if (row == pivot || rows[row][pivot] == 0) continue;
      const Exact factor = rows[row][pivot] / rows[pivot][pivot];
      for (std::size_t k = pivot; k <= n; ++k) rows[row][k] -= factor * rows[pivot][k];
    }
  }
  std::vector<Exact> values(n);
  for (std::size_t state = 0; state < n; ++state)
    values[state] = rows[state][n] / rows[state][state];
  return values;
}

// Howard's policy iteration.
inline std::vector<Exact> optimal_values(const Mdp& whole, Exact discount) {
  std::vector<Index> policy(whole.size());
  for (std::size_t state = 0; state < whole.size(); ++state) {
    while (whole[state][policy[state]].next.empty()) ++policy[state];
  }
  while (true) {
    std::vector<Exact> values = evaluate(whole, policy, discount);
    bool stable = true;
    for (std::size_t state = 0; state < whole.size(); ++state) {
      Exact best = values[state] - 1e-17L * (1 + std::abs(values[state]));
      for (Index action = 0; action < std::ssize(whole[state]); ++action) {
        if (whole[state][action].next.empty() || action == policy[state]) continue;
        const Exact value = q_value(whole[state][action], discount, values);
        if (value >= best) continue;
        best = value;
        policy[state] = action;
        stable = false;
      }
    }
    if (stable) return values;
  }
}

template <class Left, class Right>
double largest_difference(const Left& left, const Right& right) {
  Exact largest = 0;
  for (std::size_t i = 0; i < right.size(); ++i) {
    const Exact difference = std::abs(Exact{left.at(i)} - right[i]);
    if (!(difference <= largest)) largest = difference;
    if (std::isnan(largest)) break;
  }
  return static_cast<double>(largest);
}

// Few or many states, local or scattered steps, and some absorbing states and missing actions.
inline Mdp random_model(std::uint64_t seed) {
  Random random(seed);
  const auto states = static_cast<Index>(1 + random.below(seed % 3 == 0 ? 5 : 60));
  const std::int64_t reach = seed % 2 == 0 ? states : 2;
  Mdp whole(states);
  for (Index state = 0; state < states; ++state) {
    const bool absorbing = random.below(25) == 0;
    whole[state].resize(1 + random.below(4));
    for (Choice& choice : whole[state]) {
      if (&choice != &whole[state].back() && random.below(5) == 0) continue;
      choice.cost = random.uniform(-3, 10);
      for (auto k = random.below(3); k >= 0; --k) {
        const auto next = (state + 2 * states - reach + random.below(2 * reach + 1)) % states;
        choice.next[absorbing ? state : static_cast<Index>(next)] += random.uniform(0.05, 1);
      }
    }
  }
  return whole;
}

inline constexpr std::array all_methods{Method::automatic, Method::value_iteration,
                                        Method::gauss_seidel, Method::modified_policy,
                                        Method::policy_iteration};

inline Thresholds lowered(int fallbacks) { return Thresholds::lowered(1 + fallbacks); }

// Goes through methods, exchanges, periods and rank counts as the seed counts up.
inline std::pair<int, Options> settings_for(int seed) {
  constexpr std::array rank_counts{1, 2, 3, 5, 6, 7, 8, 13, 1, 2, 1};
  Options options{.method = all_methods[seed % 5],
                  .exchange = static_cast<ExchangeKind>(seed / 5 % 4)};
  if (seed / 20 % 3 == 1) options.comm_period = 2 + seed % 7;
  // Two seeds in three take the paths of large models, and half of those their fallbacks too.
  if (seed / 2 % 3 > 0) options.thresholds = lowered(seed / 2 % 3 == 2 ? 1 + seed / 6 % 2 : 0);
  return {rank_counts[seed % rank_counts.size()], options};
}

}  // namespace dist::markov::testing
