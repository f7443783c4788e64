#include <numeric>

#include "markov/solve/harness.hpp"
#include "support/catch.hpp"

namespace dist::markov::testing {
namespace {

// A walk to a goal along a line whose states are numbered at random.
Mdp shuffled_line(Index states, std::uint64_t cost_seed) {
  Random order(1), costs(cost_seed);
  std::vector<Index> number(states);
  std::iota(number.begin(), number.end(), 0);
  for (Index k = states - 1; k > 0; --k) std::swap(number[k], number[order.below(k + 1)]);
  Mdp line(states);
  line[number[0]] = {{0, {{number[0], 1}}}};
  for (Index at = 1; at < states; ++at) {
    for (const double pull : {2, 5}) {
      const Index back = number[at - 1], on = number[std::min(at + 1, states - 1)];
      line[number[at]].push_back({pull * costs.uniform(1, 2), {{back, pull}, {on, 1}}});
    }
  }
  return line;
}

Hooks counting_renumberings(const Comm& comm, int& count) {
  return {.on_decision = [&count, is_first = comm.rank() == 0](std::string_view decision) {
    if (is_first && decision.starts_with("renumbering")) ++count;
  }};
}

}  // namespace

TEST_CASE("a model that is partitioned by its graph answers in the given numbering") {
  const int ranks = GENERATE(1, 2, 5);
  const Problem problem =
      GENERATE(Problem{.discount = 0.99}, Problem{.criterion = Criterion::total},
               Problem{.criterion = Criterion::finite, .horizon = 3});
  CAPTURE(ranks, problem.criterion);
  const Mdp first = shuffled_line(200, 1), second = shuffled_line(200, 2);
  const Options options{.thresholds = lowered(0)};
  int renumberings = 0;
  const Solution moved = joined(ranks, [&](Comm& comm) {
    const Hooks hooks = counting_renumberings(comm, renumberings);
    Solver solver(comm, block_of_model(first, comm.rank(), ranks));
    Snapshot start{.table = solver.solve(problem, options, hooks).table};
    if (problem.criterion == Criterion::finite) start = {};
    solver.set_payoffs(block_of_model(second, comm.rank(), ranks).payoff);
    return solver.solve(problem, options, hooks, start);
  });
  const Solution plain = solve_on(1, second, problem);
  CHECK(renumberings == 1);
  CHECK(moved.stop == Stop::converged);
  CHECK(moved.table.actions == plain.table.actions);
  CHECK(largest_difference(moved.table.values, plain.table.values) <=
        moved.error_bound + plain.error_bound);
}

TEST_CASE("a snapshot of a partitioned model resumes without the partition") {
  const Problem problem{.criterion = Criterion::finite, .horizon = 40};
  const Mdp line = shuffled_line(200, 1);
  int renumberings = 0;
  std::int64_t saved_after = 0;
  const Solution resumed = joined(3, [&](Comm& comm) {
    Snapshot saved;
    int iterations = 0;
    Hooks hooks = counting_renumberings(comm, renumberings);
    hooks.on_iteration = [&](const IterationEvent&) { ++iterations; };
    hooks.poll = [&] { return iterations >= 5 ? Demand::checkpoint_and_stop : Demand::carry_on; };
    hooks.save = [&](const Snapshot& snapshot) { saved = snapshot; };
    const Model block = block_of_model(line, comm.rank(), 3);
    solve(comm, block, problem, {.thresholds = lowered(0)}, hooks);
    if (comm.rank() == 0) saved_after = saved.iterations;
    return solve(comm, block, problem, {}, {}, saved);
  });
  const Solution plain = solve_on(1, line, problem);
  CHECK(renumberings == 1);
  CHECK((0 < saved_after && saved_after < problem.horizon));
  CHECK(resumed.table.actions == plain.table.actions);
  CHECK(largest_difference(resumed.table.values, plain.table.values) <= 1e-9);
}

}  // namespace dist::markov::testing
