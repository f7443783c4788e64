#include "learn/server/train.hpp"

#include <array>
#include <bit>
#include <vector>

#include "base/random.hpp"
#include "learn/data/generator.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist::ps {
namespace {

// Rows of a Hadamard matrix make orthonormal columns, for which the elastic net has a closed form.
constexpr int design_rows = 8;
constexpr std::array true_weights{0.0, 3.0, -2.0, 0.05, 0.0, 1.0, -0.08, 0.5};
constexpr double true_intercept = 7;
constexpr learn::Penalty net{.l2 = 0.5, .l1 = 0.1};

Task orthonormal_task(const Comm& comm) {
  Task task{.width = design_rows, .loss = &learn::loss_named("squared"), .penalty = net};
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
          .width = 501,
          .classes = {"0", "1"},
          .penalty = {.l2 = 1e-3}};
}

Result train_on(int ranks, Task (*make)(const Comm&), const Options& options,
                const std::optional<Snapshot>& start = {}, std::uint64_t delay_seed = 0) {
  ThreadOptions threads{.strict = true};
  if (delay_seed != 0) threads.delay_seed = delay_seed;
  return run_ranks(
      ranks,
      [&](Comm& comm) {
        Result result = train(comm, make(comm), options, {}, start);
        result.model = gather_model(comm, result.model);
        return result;
      },
      threads)[0];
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
    CHECK(std::abs(result.model.dense_weights()[key] - best) <= (best == 0 ? 0 : 1e-4));
  }
}

TEST_CASE("the proven gap is never below the true one") {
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

// Three common features, and one that a sample of the rows would miss.
Task tall_task(const Comm& comm) {
  Task task{.width = 5, .classes = {"0", "1"}, .penalty = {.l2 = 1e-6}};
  const Range rows = block_of(6000, comm.rank(), comm.size());
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    Random random(7, row);
    double score = 0;
    for (learn::Key key = 1; key <= (row % 1000 == 0 ? 4U : 3U); ++key) {
      const double value = (key == 4 ? 50 : 2) * (random.uniform() - 0.3);
      task.examples.add(key, value);
      score += key == 4 ? 0 : key * value;
    }
    task.examples.end_row(random.uniform() * (1 + std::exp(2 - score)) < 1 ? 1 : 0);
  }
  return task;
}

TEST_CASE("few columns of many rows go straight to Newton's method, unless the protocol is set") {
  const Result expected = train_on(1, tall_task, {.method = Method::sdca, .tolerance = 1e-7});
  REQUIRE(expected.stop == Stop::converged);
  const Result result = train_on(GENERATE(1, 3), tall_task, {.tolerance = 1e-7});
  CHECK(result.stop == Stop::converged);
  CHECK(result.progress.updates == 0);
  CHECK(result.progress.epochs <= 12);
  CHECK(std::abs(result.objective / expected.objective - 1) <= 1e-7);
  CHECK(train_on(2, tall_task, {.staleness = 1}).progress.updates > 0);
}

Task large_task(const Comm& comm) {
  return {
      .examples = learn::generate_sparse(block_of(30'000, comm.rank(), comm.size()), 60'000, 50, 5),
      .width = 60'001,
      .classes = {"0", "1"},
      .penalty = {.l2 = 1e-4}};
}

TEST_CASE("a large run skips assessments, but never that of its last round") {
  const double optimum =
      train_on(1, large_task, {.method = Method::lbfgs, .tolerance = 1e-8}).objective;
  const std::int64_t epochs = GENERATE(2, 1000);
  std::vector<RoundEvent> rounds;
  const Result result = run_ranks(2, [&](Comm& comm) {
    Hooks hooks;
    if (comm.rank() == 0)
      hooks.on_round = [&](const RoundEvent& round) { rounds.push_back(round); };
    return train(comm, large_task(comm), {.epochs = epochs}, hooks);
  })[0];
  CHECK(result.stop == (epochs == 2 ? Stop::epoch_cap : Stop::converged));
  CHECK(rounds[1].progress.epochs > 1);
  CHECK(rounds.back().progress.epochs == result.progress.epochs);
  CHECK(result.objective < rounds[0].objective);
  CHECK(result.gap >= result.objective / optimum - 1);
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
    hooks.save = [&](const Snapshot& snapshot) {
      learn::Model whole = gather_model(comm, snapshot.model);
      if (comm.rank() == 0) saved = {snapshot.progress, std::move(whole)};
    };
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

// The same rows, with their features spread up to the largest.
learn::Feature spread(learn::Feature feature) { return learn::max_feature - (500 - feature) * 999; }

Task spread_task(const Comm& comm) {
  // All on the last rank, so that they are redistributed.
  Task task = text_task(comm).with_examples(
      learn::generate_sparse({0, comm.rank() + 1 == comm.size() ? 1500 : 0}, 500, 12, 5));
  task.width = learn::max_feature;
  learn::KeyAllocator keys;
  for (learn::Entry& entry : task.examples.entries) {
    entry.key = keys.key_of(spread(entry.key), task.examples);
  }
  return task;
}

TEST_CASE("the numbering of the features changes nothing, and no rank has the whole model") {
  const auto [ranks, servers] = GENERATE(table<int, int>({{1, 0}, {4, 0}, {5, 2}}));
  const Options options{.servers = servers, .tolerance = 1e-12};
  const learn::Model plain = train_on(1, text_task, {.tolerance = 1e-12}).model;
  std::size_t at = 0;
  for (const Result& result :
       run_ranks(ranks, [&](Comm& comm) { return train(comm, spread_task(comm), options); })) {
    CHECK(result.model.features.size() <= 1.2 * plain.features.size() / ranks);
    double worst = 0;
    for (std::size_t i = 0; i < result.model.features.size(); ++i, ++at) {
      REQUIRE(result.model.features[i] == spread(plain.features.at(at)));
      worst = std::max(worst, std::abs(result.model.weights[i] - plain.weights[at]));
    }
    CHECK(worst < 1e-4);
  }
  CHECK(at == plain.features.size());
}

TEST_CASE("more ranks take about as many epochs on rare features") {
  const auto rare_task = [](const Comm& comm) {
    Task task{.width = 400'000, .classes = {"0", "1"}, .penalty = {.l2 = 5e-3}};
    const Range rows = block_of(2000, comm.rank(), comm.size());
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      Random random(1, row);
      for (learn::Key part = 0; part < 50; ++part) {
        task.examples.entries.push_back(
            {static_cast<learn::Key>(part * 8000 + random.below(8000)), 1});
      }
      task.examples.end_row(random.below(2));
    }
    return task;
  };
  const Options options{.staleness = 0};
  CHECK(train_on(8, rare_task, options).progress.epochs <=
        2 * train_on(1, rare_task, options).progress.epochs);
}

TEST_CASE("if lbfgs does not fit, the model so far is the result") {
  const auto hard_task = [](const Comm& comm) {
    Task task = text_task(comm);
    task.penalty.l2 = 1e-7;
    return task;
  };
  const Result kept = train_on(3, hard_task, {.lbfgs_bytes = 1000});
  CHECK(kept.stop == Stop::out_of_memory);
  CHECK(kept.progress.epochs >= 8);
  const Result resumed = train_on(2, hard_task, {}, Snapshot{kept.progress, kept.model});
  CHECK(resumed.stop == Stop::converged);
  CHECK(kept.objective < std::log(2) / 2);
}

TEST_CASE("whatever is wrong on one rank, all ranks leave with the same error") {
  using Spoil = void (*)(Task&, Options&, Hooks&);
  const auto [spoil, message] = GENERATE(table<Spoil, std::string>({
      {[](Task& t, Options&, Hooks&) { t.examples.targets[3] = 2; }, "none of the classes"},
      {[](Task& t, Options&, Hooks&) { t.examples.entries[3].value = NAN; }, "NaN"},
      {[](Task& t, Options&, Hooks&) { t.examples.entries[3].key = 501; }, "width is 501"},
      {[](Task& t, Options&, Hooks&) { t.examples.starts.pop_back(); }, "do not fit"},
      {[](Task& t, Options&, Hooks&) { t.examples.row_weights.assign(500, -1); }, "negative"},
      {[](Task& t, Options&, Hooks&) { t.penalty.l2 = -1; }, "train.l2"},
      {[](Task&, Options& o, Hooks&) { o.servers = 3; }, "train.servers"},
      {[](Task&, Options&, Hooks& h) { h.poll = []() -> Demand { throw std::bad_alloc(); }; },
       "memory"},
  }));
  const auto errors = run_ranks(3, [&](Comm& comm) -> std::string {
    Task task = text_task(comm);
    Options options;
    Hooks hooks;
    if (comm.rank() == 1) spoil(task, options, hooks);
    try {
      train(comm, std::move(task), options, hooks);
    } catch (const AgreedError& error) {
      return error.what();
    }
    return "";
  });
  CHECK_THAT(errors[0], mentions(message));
  CHECK(errors == std::vector(3, errors[0]));
}

}  // namespace
}  // namespace dist::ps
