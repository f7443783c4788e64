#include <Eigen/Dense>

#include "base/random.hpp"
#include "markov/check/criterion.hpp"
#include "markov/check/distribution.hpp"
#include "markov/check/q_values.hpp"
#include "markov/solve/solver.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace dist::markov {
namespace {

// Row s * actions + a.
struct Dense {
  MatrixXd weights;
  VectorXd costs;

  int states() const { return static_cast<int>(weights.cols()); }
  int actions() const { return static_cast<int>(weights.rows()) / states(); }
};

Model block_of_dense(const Dense& dense, const Comm& comm) {
  const Range block = block_of(dense.states(), comm.rank(), comm.size());
  ModelBuilder builder(dense.states(), static_cast<int>(block.begin), {}, {.normalize = true});
  for (std::int64_t state = block.begin; state < block.end; ++state) {
    for (int action = 0; action < dense.actions(); ++action) {
      const std::int64_t row = state * dense.actions() + action;
      for (int next = 0; next < dense.states(); ++next) {
        builder.add_transition(next, dense.weights(row, next));
      }
      builder.end_row(action, dense.costs[row]);
    }
    builder.end_state();
  }
  return std::move(builder).finish();
}

Dense random_dense(int states, int actions, std::uint64_t seed) {
  Random random(seed);
  Dense dense{MatrixXd::Zero(std::int64_t{states} * actions, states), VectorXd(states * actions)};
  for (int row = 0; row < states * actions; ++row) {
    for (int k = 0; k < 3; ++k) {
      dense.weights(row, static_cast<int>(random.below(states))) += random.uniform();
    }
    dense.weights.row(row) /= dense.weights.row(row).sum();
    dense.costs[row] = random.uniform(-1, 3);
  }
  return dense;
}

struct Answer {
  Solution solution;
  std::vector<double> values, distribution;
};

Answer answer(const Dense& dense, const Request& request, int ranks) {
  return run_ranks(ranks, [&](Comm& comm) {
    const Model model = block_of_dense(dense, comm);
    const Subject subject{model, model.payoff};
    const Solution solution = solve_criterion(
        comm, subject, [&](const auto&... rest) { return solve(comm, model, rest...); }, request);
    const auto distribution = long_run_distribution(comm, subject, request, solution);
    const bool has_settled = distribution.stop == Stop::converged;
    return Answer{
        solution, allgather_joined(comm, solution.table.values),
        allgather_joined(comm, has_settled ? distribution.probabilities : std::vector<double>())};
  })[0];
}

// Newton's method on dense matrices, in long double.
VectorXd exact_logit(const Dense& dense, double discount, double temperature) {
  using Matrix = Eigen::Matrix<long double, -1, -1>;
  using Vector = Eigen::Matrix<long double, -1, 1>;
  Matrix weights = dense.weights.cast<long double>();
  for (auto row : weights.rowwise()) row /= row.sum();
  const int actions = dense.actions();
  Vector values = Vector::Zero(dense.states());
  for (int step = 0; step < 15; ++step) {
    const Vector q = dense.costs.cast<long double>() + discount * (weights * values);
    Matrix jacobian = Matrix::Identity(dense.states(), dense.states());
    Vector residual = -values;
    for (std::int64_t state = 0; state < dense.states(); ++state) {
      const Vector own = q.segment(state * actions, actions);
      const Vector odds = ((own.minCoeff() - own.array()) / temperature).exp();
      residual[state] += own.minCoeff() - temperature * std::log(odds.sum());
      jacobian.row(state) -=
          discount / odds.sum() * odds.transpose() * weights.middleRows(state * actions, actions);
    }
    values += jacobian.partialPivLu().solve(residual);
  }
  return values.cast<double>();
}

Request iterative(Request request) {
  request.options.thresholds.small_states = 0;
  request.options.thresholds.linear = {
      .dense_rows = 4, .elimination_work = 0, .dissection_work = 0, .coarsest_size = 20};
  return request;
}

}  // namespace

TEST_CASE("the logit model is solved within its bound, in a few Newton steps") {
  const double discount = GENERATE(0.0, 0.9, 0.9999);
  const double temperature = GENERATE(1e-9, 0.3, 50.0);
  const Dense dense = random_dense(20, 3, 1);
  const VectorXd exact = exact_logit(dense, discount, temperature);
  const Request request{.problem = {.discount = discount, .temperature = temperature},
                        .options = {.tolerance = 1e-10}};
  for (const auto& [asked, ranks] :
       {std::pair{request, 1}, {request, 3}, {iterative(request), 2}}) {
    CAPTURE(discount, temperature, ranks);
    const auto [solution, values, distribution] = answer(dense, asked, ranks);
    CHECK(solution.stop == Stop::converged);
    CHECK(solution.iterations <= 12);
    CHECK((VectorXd::Map(values.data(), 20) - exact).lpNorm<Eigen::Infinity>() <=
          solution.error_bound);
  }
}

TEST_CASE("the logit model is solved where its chain is too slow for sweeps") {
  Dense ring{MatrixXd::Zero(60, 30), VectorXd::LinSpaced(60, 0, 3)};
  for (int row = 0; row < 60; ++row) ring.weights(row, (row / 2 + row % 2) % 30) = 1;
  const Request request{.problem = {.discount = 0.999, .temperature = 2}};
  const auto [solution, values, distribution] = answer(ring, iterative(request), GENERATE(1, 2));
  CHECK(solution.stop == Stop::converged);
  CHECK(
      (VectorXd::Map(values.data(), 30) - exact_logit(ring, 0.999, 2)).lpNorm<Eigen::Infinity>() <=
      solution.error_bound);
}

TEST_CASE("a logit tolerance that float64 cannot prove ends the solve") {
  const Request request{.problem = {.discount = 0.99, .temperature = 1},
                        .options = {.tolerance = 1e-17}};
  CHECK(answer(random_dense(20, 3, 2), request, 2).solution.stop == Stop::precision_limit);
}

TEST_CASE("the long-run distribution is right with periods and several classes") {
  // State 0 leads to the cycle 1, 2, 3, or to the absorbing state 4.
  Dense dense{MatrixXd::Zero(5, 5), VectorXd::Ones(5)};
  dense.weights.row(0) << 0.5, 0.125, 0, 0, 0.375;
  dense.weights(1, 2) = dense.weights(2, 3) = dense.weights(3, 1) = dense.weights(4, 4) = 1;
  const Request uniform{.problem = {.discount = 0.5}};
  const Request from_zero{.problem = {.discount = 0.5}, .initial = 0};
  const int ranks = GENERATE(1, 2, 7);
  for (const auto& [request, absorbed] : {std::pair{uniform, 0.35},
                                          {from_zero, 0.75},
                                          {iterative(uniform), 0.35},
                                          {iterative(from_zero), 0.75}}) {
    const double cycling = (1 - absorbed) / 3;
    CHECK_THAT(answer(dense, request, ranks).distribution,
               Catch::Matchers::Approx(std::vector{0.0, cycling, cycling, cycling, absorbed})
                   .margin(1e-9));
  }
}

TEST_CASE("the long-run distribution is right where the chain mixes slowly") {
  // A walk with drift, whose halves are joined by one rare step each way.
  constexpr int states = 60;
  const double rare = GENERATE(0.1, 1e-7);
  Dense dense{MatrixXd::Zero(states, states), VectorXd::Ones(states)};
  VectorXd exact = VectorXd::Ones(states);
  for (int state = 0; state + 1 < states; ++state) {
    const double up = dense.weights(state, state + 1) = state == 30 ? 2 * rare : 0.3;
    const double down = dense.weights(state + 1, state) = state == 30 ? rare : 0.31;
    exact[state + 1] = exact[state] * up / down;
  }
  dense.weights.diagonal() = 1 - dense.weights.rowwise().sum().array();
  exact /= exact.sum();
  // An iteration leaves the rounding of its residual, divided by the spectral gap.
  const Request request{.problem = {.discount = 0.5}, .initial = 0};
  for (const auto& [asked, margin] : {std::pair{request, 1e-14}, {iterative(request), 1e-6}}) {
    const std::vector<double> found = answer(dense, asked, GENERATE(1, 3)).distribution;
    REQUIRE(found.size() == states);
    CHECK((VectorXd::Map(found.data(), states) - exact).lpNorm<1>() <= margin);
  }
}

}  // namespace dist::markov
