#include <set>
#include <vector>

#include "learn/batches.hpp"
#include "learn/generator.hpp"
#include "learn/loss.hpp"
#include "support/catch.hpp"

namespace dist::learn {
namespace {

TEST_CASE("a loss's slopes are its derivatives, and meet its conjugate") {
  const Loss kind = GENERATE(Loss::logistic, Loss::softmax, Loss::squared);
  const double size = GENERATE(0.5, 5.0, 800.0);
  with_loss(kind, 4, [&](auto loss) {
    Random random(3);
    for (int trial = 0; trial < 20; ++trial) {
      std::vector<double> scores(loss.outputs());
      for (double& score : scores) score = random.uniform(-size, size);
      const auto target = static_cast<double>(random.below(std::max(loss.outputs(), 2)));
      std::vector<double> slopes(scores.size());
      std::vector<double> other(scores.size());
      const double value = loss.derive(scores.data(), target, slopes.data());

      double pairing = 0;
      for (std::size_t k = 0; k < scores.size(); ++k) {
        const auto moved = [&](double step) {
          std::vector<double> point = scores;
          point[k] += step;
          return loss.derive(point.data(), target, other.data());
        };
        CHECK(std::abs((moved(1e-4) - moved(-1e-4)) / 2e-4 - slopes[k]) < 1e-5);
        pairing += scores[k] * slopes[k];
      }
      CHECK(std::abs(value + loss.conjugate(slopes.data(), target) - pairing) < 1e-8);
      loss.slope(scores.data(), target, other.data());
      CHECK(std::abs(other[0] - slopes[0]) < 1e-14);
    }
  });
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
