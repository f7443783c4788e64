#include <set>
#include <vector>

#include "learn/data/generator.hpp"
#include "learn/objectives/feasible_dual.hpp"
#include "learn/objectives/loss.hpp"
#include "learn/optimizers/batches.hpp"
#include "support/catch.hpp"

namespace dist::learn {
namespace {

// Every listed loss gets this test.
TEST_CASE("a loss's slopes are its derivatives, and meet its conjugate and its curvature") {
  const Loss& loss = *GENERATE(from_range(all_losses()));
  const double size = GENERATE(0.5, 5.0, 800.0);
  const int outputs = GENERATE(1, 4);
  CAPTURE(loss.name(), size, outputs);
  if (loss.labels() != Labels::each_class && (loss.labels() == Labels::classes) != (outputs > 1))
    return;
  if (loss.has_log_link() && size > 700) return;  // exp() overflows
  constexpr double step = 1e-4;
  Random random(3);
  for (int trial = 0; trial < 20; ++trial) {
    std::vector<double> scores(outputs);
    for (double& score : scores) score = random.uniform(-size, size);
    auto target = static_cast<double>(random.below(std::max(outputs, 2)));
    if (loss.has_log_link()) target = is_within(loss.range(), target) ? 2.5 * target : 0.3;
    std::vector<double> slopes(outputs);
    std::vector<double> above(outputs);
    std::vector<double> below(outputs);
    const double value = loss.derive(scores, target, slopes);

    double pairing = 0;
    for (int k = 0; k < outputs; ++k) {
      const auto moved = [&](double by, std::vector<double>& its_slopes) {
        std::vector<double> point = scores;
        point[k] += by;
        return loss.derive(point, target, its_slopes);
      };
      CHECK(std::abs((moved(step, above) - moved(-step, below)) / (2 * step) - slopes[k]) < 1e-5);
      const double bound =
          outputs == 1 ? loss.curvature(below, above, target) : loss.max_curvature();
      CHECK((above[k] - below[k]) / (2 * step) <= bound + 1e-8);
      pairing += scores[k] * slopes[k];
    }
    CHECK(value >= 0);
    CHECK((size > 5 || loss.can_have(slopes, target)));  // far out, a sum rounds above 1
    CHECK(std::abs(value + loss.conjugate(slopes, target) - pairing) < 1e-8);
    loss.slope(scores, target, above);
    CHECK(std::abs(above[0] - slopes[0]) <
          1e-14 * (loss.has_log_link() ? 1 + std::exp(scores[0]) : 1));
  }
}

// One rank, on which a key is its slot.
struct Alone final : Ranks {
  void sum(std::span<double> /*values*/) override {}
  void max(std::span<double> /*values*/) override {}
  void fetch(const double*, int, double*, int) override { FAIL(); }
  void fetch(const float*, int, float*, int) override { FAIL(); }
  void accumulate(const double*, int, double*, int) override { FAIL(); }
  void accumulate(const float*, int, float*, int) override { FAIL(); }
};

TEST_CASE("feasible dual variables add up to 0, and are slopes that the loss can have") {
  // 300 classes are too many to balance as flows, and scores of 2000 leave flows that are 0.
  const int classes = GENERATE(2, 5, 300);
  const double size = GENERATE(0.1, 5.0, 2000.0);
  CAPTURE(classes, size);
  const int outputs = outputs_for(classes);
  const Problem problem{.loss = &loss_with_outputs(loss_named("softmax"), outputs),
                        .outputs = outputs,
                        .rows = 2 * classes};
  Examples examples;
  Random random(1);
  std::vector<double> scores(outputs);
  std::vector<double> slopes(problem.rows * outputs);
  for (int i = 0; i < problem.rows; ++i) {
    examples.end_row(i % classes);
    examples.row_weights.push_back(i < classes ? 0.3 : 1.7);
    for (double& score : scores) score = random.uniform(-size, size);
    problem.loss->derive(scores, i % classes, std::span(slopes).subspan(i * outputs, outputs));
  }

  Alone alone;
  const FeasibleDual dual({problem, examples, alone}, slopes);
  std::vector<double> sums(outputs);
  std::vector<double> own(outputs);
  double worst = 0;
  for (int i = 0; i < problem.rows; ++i) {
    dual.slopes_of(i, own);
    for (int k = 0; k < outputs; ++k) {
      sums[k] += examples.weight(i) * own[k];
      const double probability = own[k] + (i % classes == (outputs == 1 ? 1 : k));
      worst = std::max({worst, -probability, probability - 1});
    }
  }
  for (const double sum : sums) worst = std::max(worst, std::abs(sum));
  CHECK(worst < 1e-12);
}

TEST_CASE("features of any size get keys, and are listed in order with their rows") {
  const Feature middle = GENERATE(as<Feature>{}, 64, array_keys, direct_keys - 1);
  const std::vector<Feature> features{max_feature, 7, direct_keys, max_feature, middle};
  Examples examples;
  KeyAllocator keys;
  for (const Feature feature : features) {
    examples.entries.push_back({keys.key_of(feature, examples), 1});
    examples.end_row(0);
    CHECK(examples.feature_of(examples.entries.back().key) == feature);
  }
  std::vector<std::pair<Feature, int>> listed;
  CHECK(features_in(examples) == Buffer<Feature>{7, middle, direct_keys, max_feature});
  for (const Occurrence& one : compact_keys(examples)) {
    listed.emplace_back(one.feature, one.rows);
    CHECK(examples.entries[std::ranges::find(features, one.feature) - features.begin()].key ==
          one.key);
  }
  CHECK(listed == decltype(listed){{7, 1}, {middle, 1}, {direct_keys, 1}, {max_feature, 2}});
}

TEST_CASE("an epoch's batches hold every row once, and list just the keys that they touch") {
  const int rows = GENERATE(0, 3, 200);
  constexpr int count = 7;
  constexpr int features = 20'000;
  const Examples examples = generate_sparse({0, rows}, features, 10, 1);
  Batches batches(examples, features + 1, count, Random(2));
  for (int epoch = 0; epoch < 2; ++epoch) {
    std::vector<int> visits(rows);
    for (int clock = 0; clock < count; ++clock) {
      const Batch batch = batches.next();
      std::set<Key> touched;
      for (const Row row : batch.rows) {
        ++visits[row];
        touched.insert(intercept_key);
        for (const Entry entry : examples.row(row)) touched.insert(entry.key);
      }
      CHECK(std::ranges::equal(batch.keys, touched));
      CHECK(std::ssize(batch.rows) <= rows / count + 1);
    }
    CHECK(visits == std::vector<int>(rows, 1));
  }
}

TEST_CASE("a generated row does not depend on the block that it is in") {
  const Examples all = generate_sparse({0, 50}, 1000, 20, 9);
  const Examples part = generate_sparse({30, 50}, 1000, 20, 9);
  for (int i = 0; i < 20; ++i) {
    CHECK(part.targets[i] == all.targets[30 + i]);
    CHECK(std::ranges::equal(part.row(i), all.row(30 + i), [](Entry a, Entry b) {
      return a.key == b.key && a.value == b.value;
    }));
  }
}

}  // namespace
}  // namespace dist::learn
