#include "ps/train.hpp"

#include <array>
#include <bit>
#include <vector>

#include "comm/threads.hpp"
#include "learn/generator.hpp"
#include "support/catch.hpp"

namespace dist::ps {
namespace {

// Rows of a Hadamard matrix make orthonormal columns, for which the elastic net has a closed form.
constexpr int design_rows = 8;
constexpr std::array true_weights{0.0, 3.0, -2.0, 0.05, 0.0, 1.0, -0.08, 0.5};
constexpr double true_intercept = 7;
constexpr learn::Penalty net{.l2 = 0.5, .l1 = 0.1};

Task orthonormal_task(const Comm& comm) {
  Task task{.features = design_rows, .loss = learn::Loss::squared, .penalty = net};
  const Range rows = block_of(design_rows, comm.rank(), comm.size());
  for (auto row = static_cast<unsigned>(rows.begin); row < rows.end; ++row) {
    double target = true_intercept;
    for (learn::Key key = 1; key < design_rows; ++key) {
      const float value = std::popcount(row & key) % 2 == 0 ? 1 : -1;
      task.examples.entries.push_back({key, value});
      target += value * true_weights[key];
    }
    task.examples.end_row(target);
  }
  return task;
}

Task text_task(const Comm& comm) {
  return {.examples = learn::generate_sparse(block_of(1500, comm.rank(), comm.size()), 500, 12, 5),
          .features = 501,
          .classes = {"0", "1"},
          .penalty = {.l2 = 1e-3}};
}

Result train_on(int ranks, Task (*make)(const Comm&), const Options& options,
                const std::optional<Snapshot>& start = {}, std::uint64_t delay_seed = 0) {
  ThreadOptions threads{.strict = true};
  if (delay_seed != 0) threads.delay_seed = delay_seed;
  return run_ranks(
      ranks, [&](Comm& comm) { return train(comm, make(comm), options, {}, start); }, threads)[0];
}

TEST_CASE("the elastic net's closed form is found, with fewer rows than ranks too") {
  const auto [ranks, servers] =
      GENERATE(table<int, int>({{1, 0}, {2, 1}, {3, 0}, {5, 2}, {6, 0}, {7, 0}, {8, 1}, {13, 0}}));
  const Method method = GENERATE(Method::automatic, Method::lbfgs);
  CAPTURE(ranks, servers, method);
  const Result result =
      train_on(ranks, orthonormal_task, {.method = method, .servers = servers, .tolerance = 1e-10});
  CHECK(result.stop == Stop::converged);
  CHECK(std::abs(result.model.intercept[0] - true_intercept) < 1e-4);
  for (int key = 0; key < design_rows; ++key) {
    const double weight = true_weights[key];
    const double best =
        std::copysign(std::max(std::abs(weight) - net.l1, 0.0), weight) / (1 + net.l2);
    CHECK(std::abs(result.model.weights[key] - best) <= (best == 0 ? 0 : 1e-4));
  }
}

TEST_CASE("the estimated gap is never below the true one") {
  const double optimum =
      train_on(1, text_task, {.method = Method::lbfgs, .tolerance = 1e-12}).objective;
  const Method method = GENERATE(Method::sdca, Method::sgd, Method::adagrad, Method::lbfgs);
  const Clock staleness = GENERATE(as<Clock>{}, 0, 2);
  CAPTURE(method, staleness);
  std::vector<RoundEvent> rounds;
  run_ranks(3, [&](Comm& comm) {
    Hooks hooks;
    if (comm.rank() == 0)
      hooks.on_round = [&](const RoundEvent& round) { rounds.push_back(round); };
    train(comm, text_task(comm),
          {.method = method, .staleness = staleness, .epochs = 12, .tolerance = 0}, hooks);
  });
  double best = rounds[0].objective;
  for (const RoundEvent& round : rounds) {
    best = std::min(best, round.objective);
    CHECK(round.gap >= best / optimum - 1 - 1e-12);
  }
  CHECK(best - optimum < (rounds[0].objective - optimum) / 2);
}

TEST_CASE("staleness 0 repeats bit for bit, whenever messages arrive") {
  const Method method = GENERATE(Method::automatic, Method::sgd, Method::adagrad);
  const int servers = GENERATE(0, 2);
  Options options{.method = method, .staleness = 0, .servers = servers, .epochs = 2};
  const Result first = train_on(5, text_task, options, {}, 1);
  CHECK(first.progress.max_staleness == 0);
  CHECK(train_on(5, text_task, options, {}, 2).model.weights == first.model.weights);
  options.seed = 2;
  CHECK(train_on(5, text_task, options).model.weights != first.model.weights);
}

TEST_CASE("a run that one rank asks to stop goes on from its snapshot on other ranks") {
  const Method method = GENERATE(Method::automatic, Method::lbfgs);
  const Options options{.method = method, .tolerance = 1e-7};
  std::optional<Snapshot> saved;
  const auto stopped = run_ranks(3, [&](Comm& comm) {
    Hooks hooks;
    if (comm.rank() == 0) hooks.save = [&](const Snapshot& snapshot) { saved = snapshot; };
    if (comm.rank() == 2) {
      hooks.poll = [polls = 0]() mutable {
        return ++polls == 3 ? Demand::checkpoint_and_stop : Demand::carry_on;
      };
    }
    return train(comm, text_task(comm), options, hooks);
  });
  REQUIRE(stopped[1].stop == Stop::interrupted);
  REQUIRE(saved->progress.epochs == 3);

  const Result unmoved =
      train_on(2, text_task, {.method = method, .epochs = 3, .tolerance = 0}, saved);
  CHECK(std::abs(unmoved.objective - stopped[0].objective) < 1e-12);
  const Result resumed = train_on(2, text_task, options, saved);
  CHECK(resumed.stop == Stop::converged);
  CHECK(std::abs(resumed.objective / train_on(1, text_task, options).objective - 1) < 1e-7);
}

}  // namespace
}  // namespace dist::ps
