#include "markov/solve/harness.hpp"
#include "support/catch.hpp"

using namespace dist;
using namespace dist::markov;
using namespace dist::markov::testing;

namespace {

constexpr Problem total{.criterion = Criterion::total};
constexpr Problem average{.criterion = Criterion::average};

// Close enough to 1 for small models, and far enough for long double.
constexpr Exact nearly_one = 1 - 1e-13L;

// Half of the steps are free, which makes free loops. The goal, state 0, can be reached from
// everywhere, and only a step straight to it may gain.
Mdp random_goal_model(std::uint64_t seed) {
  Mdp whole = random_model(seed);
  Random random(seed, 1);
  for (Index state = 1; state < std::ssize(whole); ++state) {
    for (Choice& choice : whole[state]) choice.cost = random.below(2) == 0 ? 0 : choice.cost + 3.1;
    whole[state].push_back({random.uniform(0, 2), {{state - 1, 0.7}, {state, 0.3}}});
    if (random.below(6) == 0) whole[state].push_back({random.uniform(-20, 5), {{0, 1.0}}});
  }
  whole[0] = {{0, {{0, 1.0}}}};
  return whole;
}

// A cycle through all states, which gives the model a single gain.
Mdp random_connected_model(std::uint64_t seed) {
  Mdp whole = random_model(seed);
  for (Index state = 0; state < std::ssize(whole); ++state) {
    whole[state].push_back({5.0 + state % 3, {{(state + 1) % whole.size(), 1.0}}});
  }
  return whole;
}

Choice step(double cost, Index next) { return {cost, {{next, 1.0}}}; }

}  // namespace

TEST_CASE("total: the bound is true, and the policy earns the value") {
  const int seed = GENERATE(range(0, 120));
  auto [ranks, options] = settings_for(seed);
  options.tolerance = 1e-4;
  CAPTURE(seed, ranks);
  const Mdp whole = random_goal_model(seed);

  const Solution solution = solve_on(ranks, whole, total, options);
  REQUIRE(solution.stop == Stop::converged);
  constexpr double oracle_error = 1e-8;
  CHECK(largest_difference(solution.table.values, optimal_values(whole, nearly_one)) <=
        solution.error_bound + oracle_error);
  CHECK(largest_difference(solution.table.values,
                           evaluate(whole, solution.table.actions, nearly_one)) <=
        solution.error_bound + oracle_error);
  CHECK(solution.table.values[0] == 0);
}

TEST_CASE("total: a tie goes to the action that makes progress") {
  const int ranks = GENERATE(1, 2, 5);
  const Mdp corridor{{step(0, 0), step(0, 1)},
                     {step(0, 0), step(0, 2)},
                     {step(0, 2), step(0, 1), step(-1, 3)},
                     {step(0, 3)}};
  const Solution solution = solve_on(ranks, corridor, total);
  CHECK(solution.table.actions == std::vector<Index>{1, 1, 2, 0});
  CHECK(largest_difference(solution.table.values, std::vector{-1.0, -1.0, -1.0, 0.0}) <=
        solution.error_bound);
}

TEST_CASE("total: a slow leak does not pass for convergence") {
  const Mdp leak{{{0, {{1, 1.0}}}}, {{0, {{0, 1.0}, {2, 1e-7}}}}, {step(-1, 3)}, {step(0, 3)}};
  const Solution solution = solve_on(2, leak, total);
  CHECK(solution.stop == Stop::converged);
  CHECK(std::abs(solution.table.values[0] + 1) <= solution.error_bound);
}

TEST_CASE("total: a long symmetric walk takes k (n - k) steps") {
  constexpr Index n = 3000;
  Mdp walk{{step(0, 0)}};
  for (Index k = 1; k < n; ++k) walk.push_back({{1, {{k - 1, 1.0}, {k + 1, 1.0}}}});
  walk.push_back({step(0, n)});
  std::vector<double> exact;
  for (Index k = 0; k <= n; ++k) exact.push_back(k * (n - k));

  const Solution solution = solve_on(GENERATE(1, 3), walk, total);
  CHECK(solution.stop == Stop::converged);
  CHECK(solution.iterations < 200);
  CHECK(largest_difference(solution.table.values, exact) <= solution.error_bound);
}

TEST_CASE("total: a long ladder of free loops is taken apart at once") {
#ifdef NDEBUG
  constexpr Index rungs = 20'000;
#else
  constexpr Index rungs = 500;  // a sanitizer would take a quarter of an hour
#endif
  Mdp ladder{{step(0, 0)}, {step(0, 0)}};
  for (Index left = 2; left <= 2 * rungs; left += 2) {
    const Index up = std::min(left + 2, 2 * rungs);
    ladder.push_back({step(0, left + 1), {left == 2 ? -1.0 : 0.0, {{left - 2, 9.0}, {up, 1.0}}}});
    ladder.push_back({step(0, left)});
  }
  const Solution solution = solve_on(GENERATE(1, 3), ladder, total, {.tolerance = 1e-4});
  CHECK(solution.stop == Stop::converged);
  CHECK(std::abs(solution.table.values.back() + 10.0 / 9) <= solution.error_bound);
  CHECK(solution.table.actions[2 * rungs] == 1);
}

TEST_CASE("total: a run that proves nothing keeps to the cap, and to what is exact") {
  const Mdp slow{{step(0, 0)}, {{2, {{0, 1.0}, {1, 9.0}}}}};
  for (const int cap : {1, 2, 3}) {
    const Solution capped = solve_on(1, slow, total, {.max_iterations = cap});
    CHECK(capped.iterations == cap);
    CHECK(capped.table.values[0] == 0);
  }
  const Mdp cheap_cycle{{step(0, 0)}, {step(1e-9, 2), step(1e9, 0)}, {step(1e-9, 1)}};
  CHECK(solve_on(1, cheap_cycle, total).stop == Stop::precision_limit);
}

TEST_CASE("total: a value without bound names a state") {
  const Options options{.method = GENERATE(from_range(all_methods))};
  const int ranks = GENERATE(1, 3);
  const auto witness = [&](const std::vector<Choice>& one, const std::vector<Choice>& two) {
    const Solution solution = solve_on(ranks, {{step(0, 0)}, one, two}, total, options);
    return solution.stop == Stop::unbounded ? solution.witness : -1;
  };
  CHECK(witness({step(1, 0)}, {step(1, 2)}) == 2);                           // pays for ever
  CHECK(witness({step(1, 0)}, {step(1, 0), step(-1, 2)}) == 2);              // gains in place
  CHECK(witness({step(1, 0), step(2, 2)}, {step(1, 0), step(-3, 1)}) == 1);  // gains in a cycle
  CHECK(witness({step(9, 0), step(2, 2)}, {step(9, 0), step(-2, 1)}) == 1);  // swings for ever
  CHECK(witness({step(9, 0), step(2, 2)}, {step(9, 0), step(-1, 1)}) == -1);
}

TEST_CASE("average: the bound on the gain is true, and the policy earns it") {
  const int seed = GENERATE(range(0, 100));
  auto [ranks, options] = settings_for(seed);
  CAPTURE(seed, ranks);
  const Mdp whole = random_connected_model(seed);
  // Sweeps alone take long to tell two cycles of nearly one gain apart.
  const bool sweeps_only =
      options.method != Method::automatic && options.method != Method::policy_iteration;
  options.max_iterations = 150;

  const Solution solution = solve_on(ranks, whole, average, options);
  REQUIRE(
      (solution.stop == Stop::converged || (sweeps_only && solution.stop == Stop::iteration_cap)));
  constexpr Exact leak = 1e-10L;
  constexpr double oracle_error = 2e-7;
  const auto gain_of = [&](const std::vector<Exact>& values) {
    return static_cast<double>(leak * std::ranges::max(values));
  };
  CHECK(std::abs(*solution.gain - gain_of(optimal_values(whole, 1 - leak))) <=
        solution.error_bound + oracle_error);
  CHECK(gain_of(evaluate(whole, solution.table.actions, 1 - leak)) <=
        *solution.gain + solution.error_bound + oracle_error);
  CHECK(solution.table.values.back() == 0);
}

TEST_CASE("average: policies with several cycles do not derail policy iteration") {
  const int seed = GENERATE(range(0, 500));
  const Options options{.method = GENERATE(Method::policy_iteration, Method::automatic),
                        .max_iterations = 150};
  CAPTURE(seed, options.method);
  CHECK(solve_on(1, random_connected_model(seed), average, options).stop == Stop::converged);
}

TEST_CASE("average: periodic chains, a gain of 0, and two gains") {
  const Options options{.method = GENERATE(from_range(all_methods))};
  const Solution periodic =
      solve_on(2, {{step(1, 1)}, {step(2, 2)}, {step(6, 0)}}, average, options);
  CHECK(std::abs(*periodic.gain - 3) <= periodic.error_bound);
  CHECK(largest_difference(periodic.table.values, std::vector{-3.0, -1.0, 0.0}) < 1e-4);

  const Solution zero = solve_on(2, {{step(1, 1)}, {step(-1, 0)}}, average, options);
  CHECK(zero.stop == Stop::converged);
  CHECK(std::abs(*zero.gain) <= zero.error_bound);

  const Mdp split{{step(1, 0)}, {step(2, 2)}, {step(4, 1)}, {step(0, 0), step(0, 1)}};
  const Solution two = solve_on(2, split, average, options);
  CHECK(two.stop == Stop::converged);
  CHECK(!two.gain);
}

TEST_CASE("finite: every stage is that of backward induction") {
  const int seed = GENERATE(range(0, 30));
  const auto [ranks, options] = settings_for(seed);
  const double discount = seed % 2 == 0 ? 1.0 : 0.8;
  const Mdp whole = random_model(seed);
  const Solution solution = solve_on(
      ranks, whole, {.criterion = Criterion::finite, .discount = discount, .horizon = 25}, options);
  REQUIRE(solution.table.stages == 25);

  std::vector<Exact> later(whole.size()), best, taken;
  for (int stage = 0; stage < 25; ++stage) {
    for (const std::vector<Choice>& choices : whole) {
      taken.push_back(q_value(choices.at(solution.table.actions[best.size()]), discount, later));
      best.push_back(taken.back());
      for (const Choice& choice : choices) {
        if (!choice.next.empty())
          best.back() = std::min(best.back(), q_value(choice, discount, later));
      }
    }
    later.assign(best.end() - std::ssize(whole), best.end());
  }
  CHECK(solution.stop == Stop::converged);
  CHECK(largest_difference(solution.table.values, best) <= solution.error_bound);
  CHECK(largest_difference(taken, best) <= 2 * solution.error_bound);
}
