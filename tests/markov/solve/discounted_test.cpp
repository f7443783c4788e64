#include "markov/model/generators.hpp"
#include "markov/solve/harness.hpp"
#include "support/catch.hpp"

using namespace dist;
using namespace dist::markov;
using namespace dist::markov::testing;

namespace {

// By how much the worst of the written actions loses to the best one, for the written values.
double regret(const Mdp& whole, const Table& table, double discount) {
  Exact worst = 0;
  for (std::size_t state = 0; state < whole.size(); ++state) {
    const Exact taken = q_value(whole[state].at(table.actions[state]), discount, table.values);
    for (const Choice& choice : whole[state]) {
      if (!choice.next.empty())
        worst = std::max(worst, taken - q_value(choice, discount, table.values));
    }
  }
  return static_cast<double>(worst);
}

double magnitude(const Table& table) {
  return largest_difference(table.values, std::vector<double>(table.values.size()));
}

Solution solve_generated(int ranks, Family family, const Options& options) {
  return joined(ranks, [&](Comm& comm) {
    return solve(comm, generate({family, 2000, 3}, comm.rank(), ranks), {.discount = 0.99},
                 options);
  });
}

}  // namespace

TEST_CASE("the bound is true and the policy greedy, for every method, exchange and period") {
  const int seed = GENERATE(range(0, 180));
  auto [ranks, options] = settings_for(seed);
  options.tolerance = seed % 7 == 0 ? 1e-2 : 1e-8;
  const double discount = std::array{0.0, 0.5, 0.9, 0.95, 0.98, 0.9, 0.95}[seed / 3 % 7];
  CAPTURE(seed, ranks, discount);
  const Mdp whole = random_model(seed);

  const Solution solution = solve_on(ranks, whole, {.discount = discount}, options);
  CHECK(solution.stop == Stop::converged);
  CHECK(largest_difference(solution.table.values, optimal_values(whole, discount)) <=
        solution.error_bound);
  CHECK(solution.error_bound <= options.tolerance * magnitude(solution.table));
  CHECK(regret(whole, solution.table, discount) <= 1e-14 * (10 + magnitude(solution.table)));
}

TEST_CASE("a run that ends early says why, and its bound is still true") {
  const Method method = GENERATE(from_range(all_methods));
  const Mdp whole = random_model(11);
  const std::vector<Exact> exact = optimal_values(whole, 0.99);

  const Solution capped =
      solve_on(3, whole, {.discount = 0.99}, {.method = method, .max_iterations = 2});
  CHECK(capped.stop == Stop::iteration_cap);
  CHECK(capped.iterations == 2);
  CHECK(largest_difference(capped.table.values, exact) <= capped.error_bound);

  const Solution fine =
      solve_on(1, whole, {.discount = 0.99}, {.method = method, .tolerance = 1e-17});
  CHECK(fine.stop == Stop::precision_limit);
  CHECK(largest_difference(fine.table.values, exact) <= fine.error_bound);
  CHECK(fine.error_bound < 1e-10 * magnitude(fine.table));
}

TEST_CASE("discounts near 1 are solved in few steps") {
  const int seed = GENERATE(range(0, 30));
  const double discount = seed % 4 < 2 ? 0.9999 : 0.999999;
  CAPTURE(seed);
  const Mdp whole = random_model(seed);
  const Solution solution = solve_on(1 + seed % 3, whole, {.discount = discount});
  CHECK(solution.stop == Stop::converged);
  CHECK(solution.iterations < 200);
  CHECK(largest_difference(solution.table.values, optimal_values(whole, discount)) <=
        solution.error_bound);
}

TEST_CASE("costs of any size are solved alike") {
  const double scale = GENERATE(1e-200, 1e200);
  Mdp whole = random_model(7);
  const std::vector<Exact> exact = optimal_values(whole, 0.99);
  for (auto& choices : whole) {
    for (Choice& choice : choices) choice.cost *= scale;
  }
  Solution solution = solve_on(2, whole, {.discount = 0.99});
  CHECK(solution.stop == Stop::converged);
  for (double& value : solution.table.values) value /= scale;
  CHECK(largest_difference(solution.table.values, exact) <= solution.error_bound / scale);
}

TEST_CASE("values beyond float64 are not called converged") {
  const Mdp whole{{{1e308, {{1, 1.0}}}}, {{1.5e308, {{0, 1.0}}}}};
  CHECK(solve_on(1, whole, {.discount = 0.99}).stop == Stop::precision_limit);
}

TEST_CASE("ties go to the first action, a goal is exactly 0, and rewards keep their sign") {
  const Method method = GENERATE(from_range(all_methods));
  const Choice worse{1, {{1, 1.0}}}, better{2, {{0, 0.5}, {1, 0.5}}};
  const Mdp whole{{worse, better, better}, {{0, {{1, 1.0}}}, {0, {{1, 1.0}}}}};
  const Solution solution =
      solve_on(4, whole, {.objective = Sense::maximize, .discount = 0.9}, {.method = method});
  CHECK(solution.table.actions == std::vector<Index>{1, 0});
  CHECK(std::abs(solution.table.values[0] - 2 / 0.55) <= solution.error_bound);
  CHECK(solution.table.values[1] == 0);
  CHECK(!std::signbit(solution.table.values[1]));
}

TEST_CASE("a model without costs is worth nothing") {
  const Solution solution = solve_on(2, {{{0, {{1, 1.0}}}}, {{0, {{0, 1.0}}}}}, {.discount = 0.9});
  CHECK(solution.stop == Stop::converged);
  CHECK(solution.error_bound == 0);
  CHECK(solution.table.values == std::vector{0.0, 0.0});
}

TEST_CASE("a generated model has one answer on any ranks, and one set of bits on any exchange") {
  const auto family = GENERATE(Family::garnet, Family::maze, Family::queue, Family::inventory);
  const Solution serial = solve_generated(1, family, {.method = Method::gauss_seidel});
  const Solution halo = solve_generated(13, family, {});
  CHECK(halo.stop == Stop::converged);
  CHECK(largest_difference(halo.table.values, serial.table.values) <=
        halo.error_bound + serial.error_bound);
  const Solution classic =
      solve_generated(13, family, {.exchange = ExchangeKind::gather_broadcast});
  CHECK(classic.table.values == halo.table.values);
}

TEST_CASE("auto keeps to sweeps where the chain mixes, and leaves them where it does not") {
  CHECK(solve_generated(2, Family::garnet, {}).method == Method::modified_policy);
  CHECK(solve_generated(2, Family::queue, {}).method == Method::policy_iteration);
}

TEST_CASE("a run stopped on one rank's demand goes on from its snapshot") {
  const Problem problem =
      GENERATE(Problem{.discount = 0.95}, Problem{.criterion = Criterion::finite, .horizon = 9});
  const Options options{.method = Method::value_iteration};
  const Mdp whole = random_model(11);
  const Solution resumed = joined(3, [&](Comm& comm) {
    Snapshot saved;
    int polls = 0;
    const Hooks hooks{.poll =
                          [&] {
                            return comm.rank() == 1 && ++polls == 4 ? Demand::checkpoint_and_stop
                                                                    : Demand::carry_on;
                          },
                      .save = [&](const Snapshot& snapshot) { saved = snapshot; }};
    const Model block = block_of_model(whole, comm.rank(), 3);
    Solution first = solve(comm, block, problem, options, hooks);
    if (first.stop != Stop::interrupted || saved.iterations != 4) return Solution{};
    return solve(comm, block, problem, options, {}, saved);
  });
  const Solution straight = solve_on(3, whole, problem, options);
  CHECK(resumed.table.values == straight.table.values);
  CHECK(resumed.table.actions == straight.table.actions);
}

TEST_CASE("a start does not keep an answer of 0 from being proven") {
  const Solution solution = joined(1, [&](Comm& comm) {
    const Mdp free{{{0, {{0, 0.5}, {1, 0.5}}}}, {{0, {{0, 1.0}}}}};
    return solve(comm, block_of_model(free, 0, 1), {.discount = 0.9}, {}, {},
                 {.table = {1, {3, 7}}});
  });
  CHECK(solution.stop == Stop::converged);
  CHECK(solution.table.values == std::vector{0.0, 0.0});
}

TEST_CASE("a start far from the answer does no harm") {
  const Mdp whole = random_model(11);
  const Solution solution = joined(1, [&](Comm& comm) {
    const Snapshot start{.table = {1, std::vector(whole.size(), 1e18)}};
    return solve(comm, block_of_model(whole, 0, 1), {.discount = 0.9}, {}, {}, start);
  });
  CHECK(solution.stop == Stop::converged);
  CHECK(largest_difference(solution.table.values, optimal_values(whole, 0.9)) <=
        solution.error_bound);
}
