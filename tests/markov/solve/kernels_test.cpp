#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "markov/model/generators.hpp"
#include "markov/model/row_sharing.hpp"
#include "markov/solve/bellman/bellman.hpp"
#include "markov/solve/bellman/in_place.hpp"
#include "markov/solve/methods/policy_factors.hpp"
#include "support/catch.hpp"

namespace dist::markov {
namespace {

std::vector<double> random_values(Random& random, Index count) {
  std::vector<double> values(count);
  for (double& value : values) value = random.uniform(-5, 5);
  return values;
}

long double value_of_row(const Model& model, Index row, double discount,
                         std::span<const double> values) {
  long double sum = 0;
  for (const Index k : model.transitions_of(row)) {
    sum += static_cast<long double>(model.probability[k]) * values[model.next_state[k]];
  }
  return model.payoff[row] + discount * sum;
}

// The transitions of a row depend only on its kind. The first `repeating` states have 5 kinds.
Model model_with_repeats(Index states, Index repeating, Index least_shared_rows) {
  Model model{.total_states = states};
  RowSharing sharing(least_shared_rows);
  for (Index state = 0; state < states; ++state) {
    for (Index action = 0; action < 4; ++action) {
      Random kind(state < repeating ? (state + action) % 5 : 4 * state + action + 5);
      const auto count = static_cast<Index>(1 + kind.below(4));
      const auto first = static_cast<Index>(kind.below(states - count));
      for (Index k = 0; k < count; ++k) model.add_transition(first + k, 1.0 / count);
      sharing.end_last_row(model, action, std::sin(4 * state + action));
    }
    model.end_state();
  }
  return model;
}

Model model_of_kind(int kind) {
  return kind < 4 ? generate({static_cast<Family>(kind), 300, 2}, 0, 1)
                  : model_with_repeats(300, 300, 8);
}

}  // namespace

TEST_CASE("a backup is the minimum over all rows, although it skips most of them") {
  const Model model = model_of_kind(GENERATE(range(0, 5)));
  const Block block(model);
  Bellman bellman(block, 1, GENERATE(false, true)), precise(block, 1);
  Random random(1);
  std::vector<double> values = random_values(random, model.states());
  const double spread = GENERATE(1.0, 0.01);  // a small one lets the costs rule out most rows
  for (double& value : values) value *= spread;

  double worst = 0, worst_precise = 0;
  for (const double move : {1.0, 1.0, 0.1, 0.1, 0.001, -0.01, -1.0}) {
    for (double& value : values) value += spread * move * random.uniform();
    bellman.back_up(block.all_states(), values,
                    {std::ranges::min(values) - 1e-12, std::min(move, 0.0) - 1e-12}, 0.5);
    const double rounding = precise.back_up_differences(values, 0.5).rounding;
    for (const Index state : block.all_states()) {
      long double best = infinity;
      for (const Index row : model.rows_of(state)) {
        best = std::min(best, 0.5 + value_of_row(model, row, 1, values));
      }
      const double allowed = relative_rounding(block) * std::max<double>(10, std::abs(best));
      worst = std::max<double>(worst, std::abs(bellman.backed_up()[state] - best) / allowed);
      worst_precise = std::max<double>(
          worst_precise, std::abs(precise.change()[state] - (best - values[state])) / rounding);
    }
  }
  CHECK(worst <= 1);
  CHECK(worst_precise <= 1);
}

TEST_CASE("among many shared rows of equal value, a backup takes the first") {
  const Index first_best = GENERATE(range(0, 19));
  Model model{.total_states = 1};
  model.add_transition(0, 1);
  for (Index action = 0; action < 21; ++action) {
    model.end_row(action, action == first_best || action > first_best + 2 ? 1 : 2);
  }
  model.end_state();
  model.first_transition.resize(2);
  model.distribution.assign(std::vector<Index>(21, 0));
  const Block block(model);
  Bellman bellman(block, 0.5);
  bellman.back_up(block.all_states(), std::vector{4.0}, {}, 0);
  CHECK(bellman.policy()[0] == first_best);
  CHECK(bellman.backed_up()[0] == 3);
}

TEST_CASE("a sweep in place solves a chain, and divides out its self-loops") {
  Model chain{.total_states = 50};
  for (Index state = 0; state < 50; ++state) {
    if (state > 0) chain.add_transition(state - 1, 0.25);
    if (state > 0) chain.add_transition(state, 0.75);
    chain.end_row(0, state > 0 ? 1 : 0);
    chain.end_state();
  }
  std::vector<Index> order(50);
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> values(50, std::nan(""));
  sweep_in_place(Block(chain), order, {0, 50}, 1, 0, values);
  CHECK(values.back() == 4 * 49);
}

TEST_CASE("the factors' product is that of the policy's matrix") {
  const Model model = model_of_kind(GENERATE(range(0, 5)));
  const Block block(model);
  std::vector<Index> order(model.states());
  std::iota(order.rbegin(), order.rend(), 0);
  PolicyFactors factors(block, order, 0.9);

  Random random(3);
  double worst = 0;
  for (const double relaxation : {0.0, 0.9}) {
    std::vector<Index> policy;
    for (const Index s : block.all_states()) policy.push_back(model.first_row[s] + random.below(4));
    factors.factor(policy, relaxation);
    PolicyFactors::Vector v(factors.length(), 0), t = v, solved = v, product = v;
    for (const Index s : block.all_states()) v[s] = static_cast<float>(random.uniform(-1, 1));
    factors.solve_upper(v, t);
    factors.finish_product(t, PolicyFactors::Vector(model.states() + 1, 0), solved);
    factors.multiply_lower(solved, product);

    std::vector<double> x;
    for (const Index at : factors.position()) x.push_back(t[at]);
    for (const Index s : block.all_states()) {
      const long double next = value_of_row(model, policy[s], 0.9, x) - model.payoff[policy[s]];
      worst = std::max<double>(worst, std::abs(x[s] - next - product[factors.position()[s]]));
    }
  }
  CHECK(worst < 1e-4);
}

TEST_CASE("rows are shared only where most repeat, and read the same either way") {
  const Index repeating = GENERATE(0, 30, 280, 300);
  const Model model = model_with_repeats(300, repeating, 100);
  const Model plain = model_with_repeats(300, repeating, max_index);
  CHECK(model.distribution.empty() == (repeating < 280));
  CHECK(model.nominal_transitions() == plain.transitions());
  if (repeating == 300) CHECK(model.first_transition.size() == 6);

  Random random(4);
  const std::vector<double> values = random_values(random, 300);
  int differences = 0;
  for (Index row = 0; row < plain.rows(); ++row) {
    differences += value_of_row(model, row, 1, values) != value_of_row(plain, row, 1, values);
  }
  CHECK(differences == 0);
}

}  // namespace dist::markov
