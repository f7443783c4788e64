#include <Eigen/Dense>
#include <numbers>

#include "base/random.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/long_run/stationary.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist::markov {
namespace {

using Chain = Eigen::MatrixXd;
using Shares = Eigen::VectorXd;

const linear::Thresholds by_rows{};
const linear::Thresholds by_any_other{.elimination_work = 0};
const linear::Thresholds by_iteration{.dense_rows = 4,
                                      .elimination_work = 0,
                                      .dissection_work = 0,
                                      .last_resort_work = 0,
                                      .coarsest_size = 20};

std::optional<Shares> limit_of(const Chain& chain, const Shares& start,
                               const linear::Thresholds& thresholds, int ranks) {
  const std::vector<double> found = run_ranks(ranks, [&](Comm& comm) {
    const Range own = block_of(chain.rows(), comm.rank(), comm.size());
    Model model;
    for (std::int64_t state = own.begin; state < own.end; ++state) {
      for (Index next = 0; next < chain.cols(); ++next) {
        if (chain(state, next) > 0) model.add_transition(next, chain(state, next));
      }
      model.end_row();
      model.end_state();
    }
    Group group(comm);
    const Subdomain block(group, std::move(model));
    const Stationary limit =
        stationary(block, std::vector(block.rows(), 1.0),
                   {start.begin() + own.begin, start.begin() + own.end}, thresholds);
    return allgather_joined(comm,
                            limit.has_converged ? limit.probabilities : std::vector<double>());
  })[0];
  if (found.empty()) return std::nullopt;
  return Shares::Map(found.data(), std::ssize(found));
}

// 2^60 steps of the lazy chain.
Shares by_squaring(const Chain& chain, const Shares& start) {
  Chain power = (chain + Chain::Identity(chain.rows(), chain.rows())) / 2;
  for (int doubling = 0; doubling < 60; ++doubling) {
    power *= power;
    for (auto row : power.rowwise()) row /= row.sum();
  }
  return power.transpose() * start;
}

// Metropolis's walk on a ring with chords, which is in a state in proportion to exp(-energy).
Chain walk_on(const Shares& energy) {
  const std::int64_t states = energy.size();
  Chain chain = Chain::Zero(states, states);
  for (std::int64_t state = 0; state < states; ++state) {
    for (const std::int64_t step : {-2, -1, 1, 2}) {
      const std::int64_t next = (state + step + states) % states;
      chain(state, next) = std::min(1.0, std::exp(energy[state] - energy[next])) / 5;
    }
    chain(state, state) = 1 - chain.row(state).sum();
  }
  return chain;
}

}  // namespace

TEST_CASE("random chains of several classes end where their powers do") {
  const int seed = GENERATE(range(0, 40));
  Random random(seed);
  const std::int64_t states = 2 + random.below(70), reach = 1 + random.below(8);
  Chain chain = Chain::Zero(states, states);
  for (std::int64_t state = 0; state < states; ++state) {
    for (std::int64_t k = random.below(4); k >= 0; --k) {
      const std::int64_t next = state + random.below(2 * reach + 1) - reach;
      chain(state, (next + 8 * states) % states) += std::exp(-4 * random.uniform());
    }
    chain.row(state) /= chain.row(state).sum();
  }
  const Shares start = seed % 2 == 0 ? Shares::Constant(states, 1.0 / states).eval()
                                     : Shares::Unit(states, random.below(states)).eval();
  const Shares exact = by_squaring(chain, start);
  for (const int ranks : {1, 2 + seed % 4}) {
    for (const auto& thresholds : {by_rows, by_any_other, by_iteration}) {
      CAPTURE(seed, ranks, thresholds.elimination_work, thresholds.dissection_work);
      const auto found = limit_of(chain, start, thresholds, ranks);
      // Iteration alone may give up on a chain that takes millions of steps to end.
      if (!found && thresholds.last_resort_work == 0) {
        Chain power = (chain + Chain::Identity(states, states)) / 2;
        for (int doubling = 0; doubling < 20; ++doubling) power *= power;
        CHECK((power.transpose() * start - exact).lpNorm<1>() > 1e-9);
        continue;
      }
      REQUIRE(found);
      CHECK((*found - exact).lpNorm<1>() <= (thresholds.elimination_work > 0 ? 1e-13 : 1e-8));
    }
  }
}

TEST_CASE("the mass of two wells is shared rightly, or not at all") {
  constexpr int states = 120;
  const double barrier = GENERATE(2, 12, 25, 60, 400, 2000);
  const int shift = GENERATE(0, 30);  // state 0 is on a barrier, or in a well
  Shares energy(states);
  for (int state = 0; state < states; ++state) {
    const double angle = 2 * std::numbers::pi * (state + shift) / states;
    energy[state] = barrier * std::pow(std::cos(angle), 2) + std::sin(angle);
  }
  const Shares exact = (-energy).array().exp() / (-energy).array().exp().sum();
  for (const int ranks : {1, 3}) {
    for (const auto& thresholds : {by_rows, by_any_other, by_iteration}) {
      CAPTURE(barrier, shift, ranks, thresholds.elimination_work, thresholds.dissection_work);
      const auto found = limit_of(walk_on(energy), Shares::Unit(states, 90), thresholds, ranks);
      // Factors see crossings down to their leak, and iteration down to rounding.
      if (barrier <= (thresholds.last_resort_work > 0 ? 400 : 2)) REQUIRE(found);
      if (found) CHECK((*found - exact).lpNorm<1>() <= 1e-8);
    }
  }
}

TEST_CASE("a sticky state hides no well that is beyond float64") {
  constexpr int states = 120;
  Shares energy(states);
  for (int state = 0; state < states; ++state)
    energy[state] = 2000 * std::pow(std::sin(2 * std::numbers::pi * state / states), 2);
  Chain chain = Chain::Zero(states + 1, states + 1);
  chain.topLeftCorner(states, states) = walk_on(energy);
  chain(0, states) = 1e-60;
  chain(states, 0) = 1e-30;
  chain(states, states) = 1;
  const auto found = limit_of(chain, Shares::Unit(states + 1, 0), by_rows, GENERATE(1, 2));
  CHECK((!found || std::abs((*found)[0] - (*found)[states / 2]) <= 1e-8));
}

TEST_CASE("iteration finds where a chain ends, however long it first stays in one state") {
  Chain chain = Chain::Identity(4, 4);
  chain.row(0) << 0, 0.5, 0.5, 0;
  chain.row(1) << 1e-30, 1, 0, 1e-30;
  const auto found = limit_of(chain, Shares::Unit(4, 0), by_iteration, GENERATE(1, 2));
  REQUIRE(found);
  CHECK((*found - Eigen::Vector4d(0, 0, 2.0 / 3, 1.0 / 3)).lpNorm<1>() <= 1e-14);
}

TEST_CASE("an epidemic dies out in the long run, however long that takes") {
  constexpr int states = 300;
  Chain chain = Chain::Zero(states, states);
  for (int state = 0; state < states; ++state) {
    if (state > 0) chain(state, state - 1) = 0.01;
    if (state > 0 && state + 1 < states) chain(state, state + 1) = 0.9;
    chain(state, state) = 1 - chain.row(state).sum();
  }
  for (const auto& thresholds : {by_rows, by_iteration}) {
    const auto found = limit_of(chain, Shares::Unit(states, 100), thresholds, GENERATE(1, 2));
    REQUIRE(found);
    CHECK((*found - Shares::Unit(states, 0)).lpNorm<1>() <= 1e-14);
  }
}

}  // namespace dist::markov
