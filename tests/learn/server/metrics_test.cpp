#include "learn/server/metrics.hpp"

#include "base/partition.hpp"
#include "base/random.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"

namespace dist::ps {
namespace {

TEST_CASE("the AUC is the share of pairs in the right order, with ties as halves") {
  const int ranks = GENERATE(1, 2, 7, 13);
  const int distinct_scores = GENERATE(1, 3, 1000);
  CAPTURE(ranks, distinct_scores);
  constexpr int rows = 300;
  std::vector<int> scores;
  std::vector<int> labels;
  Random random(4);
  for (int i = 0; i < rows; ++i) {
    scores.push_back(static_cast<int>(random.below(distinct_scores)));
    labels.push_back(random.below(distinct_scores + 2) <= scores.back() ? 1 : 0);
  }
  double pairs = 0;
  double ordered = 0;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < rows; ++j) {
      if (labels[i] <= labels[j]) continue;
      pairs += 1;
      ordered += scores[i] == scores[j] ? 0.5 : scores[i] > scores[j];
    }
  }

  const auto results = run_ranks(ranks, [&](Comm& comm) {
    learn::Model piece{
        .loss = &learn::loss_named("logistic"), .classes = {"no", "yes"}, .intercept = {-1}};
    if (comm.rank() == ranks / 2) piece.add(4, std::array{0.01});
    learn::Examples examples;
    const Range mine = block_of(rows, comm.rank(), ranks);
    for (std::int64_t i = mine.begin; i < mine.end; ++i) {
      examples.entries.push_back({4, static_cast<float>(scores[i])});
      examples.end_row(labels[i]);
    }
    return score_rows(comm, piece, examples);
  });
  const Metrics& metrics = results.back();
  CHECK(std::abs(*metrics.auc - ordered / pairs) < 1e-12);
  CHECK(std::ranges::is_sorted(metrics.roc, {}, &RocPoint::false_positive_rate));
  CHECK(std::ranges::is_sorted(metrics.roc, {}, &RocPoint::true_positive_rate));
  CHECK(metrics.roc.back().false_positive_rate + metrics.roc.back().true_positive_rate == 2);
}

}  // namespace
}  // namespace dist::ps
