#include "markov/solve/linear/solver.hpp"

#include <cmath>

#include "base/random.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist::linear {
namespace {

struct Step {
  Index to;
  double weight;
};
using Chain = std::vector<std::vector<Step>>;

enum class Shape { walk, drift, ring, blocks, star };

// State s is numbered s * stride, modulo the size.
Chain chain_of(Shape shape, Index side, Index stride) {
  const Index size = side * side;
  Random random(1);
  Chain chain(size);
  for (Index s = 0; s < size; ++s) {
    const auto add = [&](std::int64_t to, double weight) {
      chain[s * stride % size].push_back({static_cast<Index>(to * stride % size), weight});
    };
    if (shape == Shape::ring) {
      add(s + 1, 0.6);
      add(s + 2, 0.4);
    } else if (shape == Shape::star) {
      add(0, 0.01);
      add(s + 1, 0.99);
    } else if (shape == Shape::blocks) {
      for (int k = 0; k < 3; ++k)
        add(s - s % side + (k == 0 ? s + 1 : random.below(side)) % side, 0.3);
      add(random.below(size), 1e-6);
    } else {
      const double down = shape == Shape::drift ? 0.3 : 0.25;
      if (s % side > 0) add(s - 1, down);
      if (s % side < side - 1) add(s + 1, 0.5 - down);
      if (s >= side) add(s - side, 0.25);
      if (s < size - side) add(s + side, 0.25);
    }
  }
  return chain;
}

constexpr double leak = 1e-7;
double given(std::int64_t row) { return Random(2, row).uniform(); }

struct Result {
  double largest_residual = 0;
  int steps = 0;
  bool is_direct = false;
};

// The residual is computed here, from the chain and in long double.
Result solve_chain(const Chain& chain, int ranks, const Thresholds& thresholds, bool transpose) {
  std::vector<double> x(chain.size());
  Result result =
      run_ranks(ranks,
                [&](Comm& comm) {
                  const Range own = block_of(std::ssize(chain), comm.rank(), ranks);
                  System system;
                  std::vector<double> b;
                  for (auto row = own.begin; row < own.end; ++row) {
                    for (const Step& step : chain[row]) system.add(step.to, step.weight);
                    system.end_row(leak);
                    b.push_back(given(row));
                  }
                  Group group(comm);
                  Solver solver(group, thresholds);
                  solver.set_system(transpose ? transposed(comm, system) : system);
                  const int steps =
                      solver.solve(b, std::span{x}.subspan(own.begin, own.size()), {1e-5}).steps;
                  return Result{0, steps, solver.is_direct()};
                },
                {.strict = true})[0];

  std::vector<long double> residual(chain.size());
  for (Index row = 0; row < std::ssize(chain); ++row) {
    residual[row] += given(row) - leak * x[row];
    for (const auto [to, weight] : chain[row]) {
      const long double w = weight;
      residual[row] -= w * x[row];
      residual[transpose ? to : row] += w * x[transpose ? row : to];
    }
  }
  for (const long double entry : residual) {
    if (!(std::abs(entry) <= result.largest_residual)) result.largest_residual = std::abs(entry);
  }
  return result;
}

}  // namespace

TEST_CASE("slowly mixing chains are factored, in any numbering and on any ranks") {
  const auto shape = GENERATE(Shape::walk, Shape::drift, Shape::ring, Shape::blocks, Shape::star);
  const Index side = GENERATE(3, 30), stride = GENERATE(1, 1237);
  const int ranks = GENERATE(1, 13);
  const bool transpose = GENERATE(false, true);
  CAPTURE(shape, side, stride, ranks, transpose);
  const Result result =
      solve_chain(chain_of(shape, side, stride), ranks, {.dissection_work = 1e8}, transpose);
  CHECK(result.is_direct);
  CHECK(result.largest_residual <= 2e-5);
  CHECK(result.steps <= 3);
}

TEST_CASE("the ranks share the factors, and take no more steps than one does") {
  const auto shape = GENERATE(Shape::walk, Shape::drift, Shape::ring, Shape::blocks, Shape::star);
  const Index side = GENERATE(3, 12, 70), stride = GENERATE(1, 1237);
  const int ranks = GENERATE(2, 3, 7, 16);
  const double elimination_work = GENERATE(0, 12);
  if (shape == Shape::blocks && side > 12) return;
  CAPTURE(shape, side, stride, ranks, elimination_work);
  const Result result = solve_chain(
      chain_of(shape, side, stride), ranks,
      {.dense_rows = 2, .elimination_work = elimination_work, .least_shared_rows = 4}, false);
  CHECK(result.is_direct);
  CHECK(result.largest_residual <= 2e-5);
  CHECK(result.steps <= 3);
}

TEST_CASE("shared factors in float64 give a tiny value its digits, system after system") {
  const int ranks = GENERATE(1, 2, 5, 8);
  const Index width = GENERATE(1, 40);
  CAPTURE(ranks, width);
  // A grid whose columns are all alike, so that x = ratio^depth solves it if b is A x.
  constexpr Index depth = 60;
  const auto errors =
      run_ranks(ranks,
                [&](Comm& comm) {
                  const Range own = block_of(std::int64_t{width} * depth, comm.rank(), ranks);
                  Group group(comm);
                  Direct direct(group, {.least_float32_leak = infinity, .least_shared_rows = 4});
                  double largest = 0;
                  // The last system has entries that the first two lack.
                  for (const auto& [ratio, reach] : {std::pair{0.01, 1}, {0.001, 1}, {0.01, 7}}) {
                    System system;
                    std::vector<double> b, z(own.size()), image(own.size());
                    for (auto row = static_cast<Index>(own.begin); row < own.end; ++row) {
                      const Index level = row / width, across = row % width;
                      if (across >= reach) system.add(row - reach, 0.25);
                      if (across + reach < width) system.add(row + reach, 0.25);
                      if (level > 0) system.add(row - width, ratio);
                      system.end_row(level > 0 ? 1 - ratio : 1);
                      b.push_back(level == 0 ? 1 : 0);
                    }
                    if (!direct.factor(system, 1e6)) return infinity;
                    direct.apply(b, z, image);
                    for (auto row = own.begin; row < own.end; ++row) {
                      const double error = z[row - own.begin] / std::pow(ratio, row / width) - 1;
                      if (!(std::abs(error) <= largest)) largest = std::abs(error);
                    }
                  }
                  return largest;
                },
                {.strict = true});
  for (const double error : errors) CHECK(error <= 1e-12);
}

TEST_CASE("multigrid solves weakly linked blocks and a random walk in few steps") {
  const auto shape = GENERATE(Shape::walk, Shape::blocks);
  const int ranks = GENERATE(1, 5);
  const bool transpose = GENERATE(false, true);
  CAPTURE(shape, ranks, transpose);
  const Result result =
      solve_chain(chain_of(shape, 64, 1), ranks,
                  {.dissection_work = 0, .last_resort_work = 0, .coarsest_size = 200}, transpose);
  CHECK(!result.is_direct);
  // The transposed matrix holds its leak only to the rounding of the diagonal.
  CHECK(result.largest_residual <= (transpose ? 1e-3 : 2e-5));
  CHECK(result.steps <= 30);
}

TEST_CASE("factors take over where multigrid fails") {
  const Result result =
      solve_chain(chain_of(Shape::ring, 64, 1237), 5,
                  {.elimination_work = 0, .dissection_work = 0, .coarsest_size = 0}, false);
  CHECK(result.is_direct);
  CHECK(result.largest_residual <= 2e-5);
}

}  // namespace dist::linear
