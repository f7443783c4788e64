#include "learn/server/metrics.hpp"

#include <cmath>

#include "learn/server/pieces.hpp"
#include "learn/server/sorted_runs.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::ps {
namespace {

// The curve gets a point whenever the sum of its two rates has grown by this much.
constexpr double roc_step = 0.01;

// The scores of this rank's range, descending. Equal scores are on one rank.
std::vector<double> my_range(Comm& comm, std::vector<double> sorted,
                             const std::vector<double>& splitters) {
  const auto runs = send_ranges<double>(comm, sorted, cut_at<double>(sorted, splitters));
  sorted.clear();
  merge_runs(
      runs, [](double score) { return score; },
      [&](std::size_t run, std::size_t at) { sorted.push_back(runs[run][at]); });
  std::ranges::reverse(sorted);
  return sorted;
}

// Walks the scores from the highest down. A tie is one diagonal step, and so counts as a half.
void add_roc(Comm& comm, std::vector<double> negatives, std::vector<double> positives,
             Metrics& metrics) {
  const auto total = [&](double mine) { return allreduce(comm, mine, Sum{}); };
  const double all_negatives = total(negatives.size());
  const double all_positives = total(positives.size());
  if (all_negatives == 0 || all_positives == 0) return;
  std::ranges::sort(negatives);
  std::ranges::sort(positives);
  const auto splitters =
      choose_splitters<double>(comm, all_negatives > all_positives ? negatives : positives);
  negatives = my_range(comm, std::move(negatives), splitters);
  positives = my_range(comm, std::move(positives), splitters);

  // Higher ranks have the higher scores.
  const double negatives_above = all_negatives - scan(comm, 1.0 * negatives.size(), Sum{});
  const double positives_above = all_positives - scan(comm, 1.0 * positives.size(), Sum{});
  std::size_t n = 0;
  std::size_t p = 0;
  const auto point = [&] {
    return RocPoint{(negatives_above + n) / all_negatives, (positives_above + p) / all_positives};
  };
  const auto step_of = [](RocPoint at) {
    return std::floor((at.false_positive_rate + at.true_positive_rate) / roc_step);
  };
  double area = 0;
  std::vector<RocPoint> curve;
  while (n < negatives.size() || p < positives.size()) {
    const RocPoint from = point();
    const bool negative_is_next =
        p == positives.size() || (n < negatives.size() && negatives[n] > positives[p]);
    const double score = negative_is_next ? negatives[n] : positives[p];
    while (n < negatives.size() && !(negatives[n] < score)) ++n;
    while (p < positives.size() && !(positives[p] < score)) ++p;
    const RocPoint to = point();
    area += (to.false_positive_rate - from.false_positive_rate) *
            (to.true_positive_rate + from.true_positive_rate) / 2;
    if (step_of(to) > step_of(from)) curve.push_back(to);
  }
  metrics.auc = std::min(total(area), 1.0);
  std::ranges::reverse(curve);
  metrics.roc = allgather_joined(comm, curve);
  metrics.roc.push_back({0, 0});
  std::ranges::reverse(metrics.roc);
}

}  // namespace

Scorer::Spread Scorer::Spread::operator+(const Spread& other) const {
  if (other.count == 0) return *this;
  const double share = other.count / (count + other.count);
  const double distance = other.mean - mean;
  return {count + other.count, mean + distance * share,
          squares + other.squares + distance * distance * count * share};
}

void Scorer::add(const learn::Predictor& predictor, double prediction, double target) {
  if (std::isnan(target)) return;
  ++rows_;
  if (classes_ == 0) {
    loss_ += (prediction - target) * (prediction - target);
    targets_ = targets_ + Spread{1, target, 0};
    if (loss_function_.has_log_link()) {
      deviance_ += is_within(loss_function_.range(), target) ? 2 * predictor.loss(target) : NAN;
    }
  } else if (target < 0) {
    ++strangers_;
  } else {
    correct_ += prediction == target ? 1 : 0;
    if (loss_function_.has_probabilities()) loss_ += predictor.log_loss(target);
    if (classes_ == 2) (target == 1 ? positives_ : negatives_).push_back(predictor.scores()[0]);
  }
}

Metrics Scorer::finish(Comm& comm) && {
  Metrics metrics{.rows = allreduce(comm, rows_, Sum{}),
                  .strangers = allreduce(comm, strangers_, Sum{})};
  if (metrics.rows == 0) return metrics;
  const auto rows = static_cast<double>(metrics.rows);
  const double loss = allreduce(comm, loss_, Sum{});
  if (classes_ == 0) {
    const double deviance = allreduce(comm, deviance_, Sum{});
    if (loss_function_.has_log_link() && !std::isnan(deviance)) metrics.deviance = deviance / rows;
    metrics.rmse = std::sqrt(loss / rows);
    const double squares = allreduce(comm, targets_, Sum{}).squares;
    if (squares > 0) metrics.r2 = 1 - loss / squares;
    return metrics;
  }
  metrics.accuracy = allreduce(comm, correct_, Sum{}) / rows;
  if (loss_function_.has_probabilities() && metrics.strangers < metrics.rows) {
    metrics.log_loss = loss / (rows - metrics.strangers);
  }
  if (classes_ == 2) add_roc(comm, std::move(negatives_), std::move(positives_), metrics);
  return metrics;
}

Metrics score_rows(Comm& comm, const learn::Model& piece, const learn::Examples& rows) {
  const learn::Model model = select_features(comm, piece, rows);
  Scorer scorer(model);
  agree(comm, [&] {
    learn::Predictor predictor(model);
    for (std::int64_t i = 0; i < rows.size(); ++i) {
      scorer.add(predictor, predictor.predict(rows, i), rows.targets[i]);
    }
  });
  return std::move(scorer).finish(comm);
}

}  // namespace dist::ps
