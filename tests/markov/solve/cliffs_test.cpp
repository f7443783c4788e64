// Models that are slow or unprovable for simple methods. The checks count iterations, never time.

#include "markov/model/generators.hpp"
#include "markov/solve/harness.hpp"
#include "support/catch.hpp"

namespace dist::markov::testing {
namespace {

constexpr Problem total_cost{.criterion = Criterion::total};
constexpr Problem average_cost{.criterion = Criterion::average};

// Arrivals beyond the capacity join one of two queues, or are turned away at a price.
Mdp overloaded_queues(Index side, Index stride) {
  const Index states = side * side;
  Mdp whole(states);
  for (Index s = 0; s < states; ++s) {
    const Index a = s / side, b = s % side;
    for (const Index joined : {s, a < side - 1 ? s + side : s, b < side - 1 ? s + 1 : s}) {
      Choice choice{a + b + (joined == s ? 60.0 : 0.0)};
      choice.next[joined * stride % states] += 2;
      choice.next[(a > 0 ? s - side : s) * stride % states] += 1;
      choice.next[(b > 0 ? s - 1 : s) * stride % states] += 0.6;
      whole[s * stride % states].push_back(choice);
    }
  }
  return whole;
}

}  // namespace

TEST_CASE("an overloaded queue takes few iterations, in any numbering and on any ranks") {
  const Problem problem = GENERATE(Problem{.discount = 0.99999}, Problem{average_cost});
  const Index stride = GENERATE(1, 1237);
  const int ranks = GENERATE(1, 4);
  CAPTURE(problem.criterion, stride, ranks);
  const Solution solution = solve_on(ranks, overloaded_queues(90, stride), problem);
  CHECK(solution.stop == Stop::converged);
  CHECK(solution.iterations <= 60);
}

TEST_CASE("no start makes a run much longer than none") {
  const auto family = GENERATE(Family::maze, Family::queue);
  const Problem problem = GENERATE(Problem{.discount = 0.999}, Problem{average_cost});
  Comm comm = solo_comm();
  Solver solver(comm, generate({family, 10'000, 1}, 0, 1));
  std::vector<Snapshot> starts;
  const Solution cold = solver.solve(problem, {},
                                     {.poll = [] { return Demand::checkpoint; },
                                      .save = [&](const Snapshot& now) { starts.push_back(now); }});
  Random random(1);
  for (const double size : {1e-3, 1.0, 1e6}) {
    Table& table = starts.emplace_back(Snapshot{.table = cold.table}).table;
    for (double& value : table.values) value = size * random.uniform();
  }

  for (const Snapshot& start : starts) {
    CAPTURE(family, problem.criterion, start.iterations, start.table.values[0]);
    const Solution warm = solver.solve(problem, {}, {}, start);
    CHECK(warm.stop == Stop::converged);
    CHECK(warm.iterations - start.iterations <= 2 * cold.iterations);
  }
}

TEST_CASE("an estimate from the goal that is exact ends the run") {
  // A machine wears out, and one dear step to the goal is soon the best in every state.
  const Index states = 50'000;
  Mdp whole(states);
  whole[0] = {{0, {{0, 1}}}};
  for (Index s = 1; s < states; ++s) {
    Choice keep{1.0 * s / states};
    for (const Index wear : {0, 1, 2}) keep.next[std::min(s + wear, states - 1)] += 1;
    whole[s] = {keep, {states / 20.0, {{0, 1}}}};
  }
  const Solution solution = solve_on(1, whole, total_cost);
  CHECK(solution.stop == Stop::converged);
  CHECK(solution.table.values.back() == Approx(states / 20.0));
}

TEST_CASE("slow leaks and nearly free cycles are proven to the tolerance") {
  const int ranks = GENERATE(1, 3);
  const Options options{.thresholds = GENERATE(Thresholds{}, lowered(0))};

  const Mdp zero_gain{{{2e-6, {{0, 0.9999999}, {1, 1e-7}}}}, {{0, {{1, 1}}}}};
  const Solution gain = solve_on(ranks, zero_gain, average_cost, options);
  CHECK(gain.stop == Stop::converged);
  CHECK(std::abs(*gain.gain) <= gain.error_bound);

  // It takes about 1e11 steps to reach state 0, and they are all free.
  const Mdp free_chain{{{0, {{0, 1}}}},
                       {{0, {{0, 4e-7}, {2, 0.9999996}}}},
                       {{0, {{1, 0.7}, {3, 0.3}}}},
                       {{0, {{2, 1e-5}, {3, 0.99999}}}},
                       {{1, {{2, 1}}}}};
  const Solution one = solve_on(ranks, free_chain, total_cost, options);
  CHECK(one.stop == Stop::converged);
  CHECK(largest_difference(one.table.values, std::vector{0, 0, 0, 0, 1}) <= one.error_bound);

  // The cycle through states 1 and 2 costs 2e-15 a round.
  const Mdp cheap_cycle{{{1e-6, {{1, 1}}}},
                        {{0, {{0, 2e-9}, {2, 0.999999998}}}},
                        {{2e-6, {{4, 1}}}, {0, {{1, 1}}}},
                        {{0, {{3, 0.99999}, {4, 1e-5}}}},
                        {{0, {{4, 1}}}}};
  const Solution cycle = solve_on(ranks, cheap_cycle, total_cost, options);
  CHECK(cycle.stop == Stop::converged);
  const Exact second = 2e-6L + 2e-15L / 0.999999998L;
  CHECK(largest_difference(cycle.table.values, std::vector<Exact>{second + 1e-6L, second, 2e-6L, 0,
                                                                  0}) <= cycle.error_bound);
}

}  // namespace dist::markov::testing
