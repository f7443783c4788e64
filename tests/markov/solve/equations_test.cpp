// Random small models against the best of all their policies, each solved densely.

#include <cmath>

#include "base/random.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/solve_equations.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist::markov {
namespace {

struct TinyChoice {
  std::vector<std::pair<Index, double>> next;
  double reward = 0;
};

// States 0 and 1 have the known values 1 (or, for rewards, 0) and 0.
struct Tiny {
  std::vector<std::vector<TinyChoice>> choices;
  Objective objective;

  Index states() const { return static_cast<Index>(choices.size()); }
  double known(Index state) const { return state == 0 && objective.is_probability ? 1 : 0; }
};

Tiny random_tiny(std::uint64_t seed, const Objective& objective) {
  Random random(seed);
  Tiny model{std::vector<std::vector<TinyChoice>>(4 + random.below(5)), objective};
  for (auto& choices : model.choices) {
    choices.resize(1 + random.below(seed % 4 == 0 ? 1 : 2));
    for (TinyChoice& choice : choices) {
      const auto count = 1 + random.below(2) * (1 + random.below(2));
      for (int k = 0; k < count; ++k) {
        const auto first = random.below(3) == 0 ? 0 : 2;
        choice.next.emplace_back(first + random.below(model.states() - first),
                                 k + 1 < count ? 0.25 : 1 - 0.25 * k);
      }
      if (!objective.is_probability && random.below(2) == 0) choice.reward = 1 + random.uniform();
    }
  }
  return model;
}

// By squaring the chain: its rewards over 2^22 steps, and where it then is.
std::vector<double> values_of(const Tiny& model, const std::vector<Index>& policy) {
  using Matrix = std::vector<std::vector<long double>>;
  const Index n = model.states();
  Matrix chain(n, std::vector<long double>(n + 1));
  for (Index state = 0; state < n; ++state) {
    const TinyChoice choice =
        state < 2 ? TinyChoice{{{state, 1}}} : model.choices[state][policy[state]];
    for (const auto& [next, chance] : choice.next) chain[state][next] += chance;
    chain[state][n] = choice.reward;
  }
  for (int squaring = 0; squaring < 22; ++squaring) {
    Matrix twice(n, std::vector<long double>(n + 1));
    for (Index i = 0; i < n; ++i) {
      twice[i][n] = chain[i][n];
      for (Index k = 0; k < n; ++k) {
        for (Index j = 0; chain[i][k] > 0 && j <= n; ++j) twice[i][j] += chain[i][k] * chain[k][j];
      }
      for (long double& entry : twice[i]) entry = entry < 1e-100 ? 0 : entry;
    }
    chain = twice;
  }
  std::vector<double> values;
  for (const auto& row : chain) {
    long double stays = 0;
    for (Index j = 2; j < n; ++j) stays += row[j];
    const long double value =
        row[n] + row[0] * model.known(0) + (stays > 0 ? stays * model.objective.staying : 0);
    values.push_back(stays > 0 && row[n] > 1e3 ? infinity : static_cast<double>(value));
  }
  return values;
}

std::vector<double> best_values(const Tiny& model) {
  std::vector<Index> policy(model.states());
  std::vector<double> best = values_of(model, policy);
  for (Index digit = 2; digit < model.states();) {
    if (++policy[digit] == std::ssize(model.choices[digit])) {
      policy[digit++] = 0;
      continue;
    }
    digit = 2;
    std::ranges::transform(best, values_of(model, policy), best.begin(), [&](double a, double b) {
      return model.objective.maximize ? std::max(a, b) : std::min(a, b);
    });
  }
  return best;
}

struct Solved {
  std::vector<Bounds> values;
  std::vector<Index> policy;  // counted within each state
};

Solved solve_tiny(Comm& comm, const Tiny& model, const Thresholds& thresholds,
                  std::int64_t max_sweeps = 1'000'000, double margin = SolverContext{}.margin) {
  const Range own = block_of(model.states(), comm.rank(), comm.size());
  Model rows;
  std::vector<double> rewards;
  std::vector<Bounds> values;
  for (auto state = static_cast<Index>(own.begin); state < own.end; ++state) {
    for (const TinyChoice& choice : model.choices[state]) {
      for (const auto& [next, chance] : choice.next) rows.add_transition(next, chance);
      rows.end_row();
      rewards.push_back(choice.reward);
    }
    rows.end_state();
    values.push_back(state < 2 ? exactly(model.known(state)) : open_value);
  }
  Group group(comm);
  const Subdomain graph(group, std::move(rows), Numbering::ghosts_last);
  values.resize(graph.slots.count);
  std::vector<Index> policy(graph.first_row.begin(), graph.first_row.end() - 1);
  SolverContext context = context_for(graph, thresholds, max_sweeps);
  context.margin = margin;
  solve_equations({graph, model.objective, values, rewards, 0, policy}, context);
  values.resize(graph.states());
  for (Index state = 0; state < graph.states(); ++state) policy[state] -= graph.first_row[state];
  return {allgather_joined(comm, values), allgather_joined(comm, policy)};
}

bool holds(Bounds bounds, double exact, const Objective& objective) {
  const bool is_one = objective.is_probability && exact > 1 - 1e-12;
  if (exact == 0 || exact == infinity || is_one) return bounds == exactly(is_one ? 1 : exact);
  return bounds.low <= exact * (1 + 1e-15) && exact * (1 - 1e-15) <= bounds.high &&
         bounds.width() < 1e-6 * exact;
}

TEST_CASE("bounds hold the best policy's values, and the policy earns them") {
  const bool maximize = GENERATE(false, true);
  const auto kind = GENERATE(std::pair{true, 0.0}, std::pair{true, 1.0}, std::pair{false, 0.0},
                             std::pair{false, infinity});
  const Objective objective{maximize, kind.first, kind.second};
  const std::array levels{std::pair{1, 0}, std::pair{1, 2}, std::pair{1, 3}, std::pair{2, 0},
                          std::pair{2, 1}, std::pair{3, 3}, std::pair{2, 2}, std::pair{5, 2}};

  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const Tiny model = random_tiny(seed, objective);
    const std::vector<double> exact = best_values(model);
    for (const auto& way : levels) {
      const Solved solved = run_ranks(
          way.first,
          [&](Comm& comm) { return solve_tiny(comm, model, Thresholds::lowered(way.second)); },
          {.strict = true})[0];
      const std::vector<double> earned = values_of(model, solved.policy);
      for (Index state = 0; state < model.states(); ++state) {
        const Bounds bounds = solved.values[state];
        CAPTURE(maximize, kind, seed, way.first, way.second, state, bounds.low, bounds.high,
                exact[state], earned[state]);
        REQUIRE(holds(bounds, exact[state], objective));
        REQUIRE(holds(bounds, earned[state], objective));
      }
    }
  }
}

TEST_CASE("extrapolation solves a slow walk in far fewer sweeps than it takes steps") {
  // A fair walk over 2, ..., 101 ends beyond either edge, after (k - 1) (102 - k) steps from k.
  Tiny walk{std::vector<std::vector<TinyChoice>>(102, {{{{0, 1}}}}), {.staying = infinity}};
  for (Index k = 2; k < walk.states(); ++k)
    walk.choices[k] = {{{{k - 1, 0.5}, {(k + 1) % 102, 0.5}}, 1}};
  constexpr int max_sweeps = 8000;  // plain sweeps take 1,000 for each factor of e
  const int ranks = GENERATE(1, 2);
  const Solved solved = run_ranks(ranks, [&](Comm& comm) {
    return solve_tiny(comm, walk, Thresholds::lowered(3), max_sweeps);
  })[0];
  for (Index k = 2; k < walk.states(); ++k)
    REQUIRE(holds(solved.values[k], (k - 1) * (102 - k), walk.objective));
}

TEST_CASE("a component that spans ranks is proven though no sweep could") {
  // Against a drift of 3 to 1, the walk leaves 2, ..., 41 after about 1e19 steps.
  Tiny walk{std::vector<std::vector<TinyChoice>>(42, {{{{0, 1}}}}), {.staying = infinity}};
  for (Index k = 2; k < walk.states(); ++k)
    walk.choices[k] = {{{{std::max(k - 1, 2), 0.75}, {(k + 1) % 42, 0.25}}, 1}};
  double exact = 0;
  for (double to_next = 0; const Index k : Indices{2, walk.states()}) {
    to_next = k == 2 ? 4 : 4 + 3 * to_next;
    exact += to_next;
  }
  const Solved solved = run_ranks(GENERATE(1, 2, 5), [&](Comm& comm) {
    return solve_tiny(comm, walk, Thresholds::lowered(2), 100'000, 0);
  })[0];
  CHECK(holds(solved.values[2], exact, walk.objective));
}

}  // namespace
}  // namespace dist::markov
