#include "learn/objectives/model.hpp"

#include <algorithm>
#include <cmath>

namespace dist::learn {
namespace {

constexpr std::uint32_t no_position = std::numeric_limits<std::uint32_t>::max();

}  // namespace

void Model::add(Feature feature, std::span<const double> its_weights) {
  if (std::ranges::all_of(its_weights, [](double weight) { return weight == 0; })) return;
  features.push_back(feature);
  for (const double weight : its_weights) weights.push_back(weight + 0.0);  // never -0
}

std::vector<double> Model::dense_weights() const {
  std::vector<double> matrix(outputs() * width);
  for (std::size_t i = 0; i < features.size(); ++i) {
    for (int k = 0; k < outputs(); ++k) matrix[k * width + features[i]] = weights_at(i)[k];
  }
  return matrix;
}

Predictor::Predictor(const Model& model)
    : model_(model),
      slopes_(model.outputs()),
      probabilities_(model.loss->has_probabilities() ? model.classes.size() : 0) {
  for (std::uint32_t i = 0; i < model.features.size() && model.features[i] < array_keys; ++i) {
    positions_.resize(model.features[i], no_position);
    positions_.push_back(i);
  }
}

void Predictor::add_feature(Feature feature, double value) {
  std::size_t position = 0;
  if (feature < array_keys) {
    if (feature >= positions_.size() || positions_[feature] == no_position) return;
    position = positions_[feature];
  } else {
    position = std::ranges::lower_bound(model_.features, feature) - model_.features.begin();
    if (position == model_.features.size() || model_.features[position] != feature) return;
  }
  const double* weights = &model_.weights[position * scores_.size()];
  for (std::size_t k = 0; k < scores_.size(); ++k) scores_[k] += value * weights[k];
}

double Predictor::predict(const Examples& examples, std::int64_t row) {
  scores_ = model_.intercept;
  for (int column = 0; column < examples.dense_columns; ++column) {
    const double value = examples.dense_value(row, column);
    add_feature(column, std::isnan(value) ? model_.fill.at(column) : value);
  }
  for (auto k = examples.starts[row] + examples.dense_columns; k < examples.starts[row + 1]; ++k) {
    add_feature(examples.feature_of(examples.entries[k].key), examples.value(k));
  }
  if (!examples.offsets.empty()) scores_[0] += examples.offsets[row];
  if (model_.classes.empty())
    return model_.loss->has_log_link() ? std::exp(scores_[0]) : scores_[0];
  if (scores_.size() == 1) return scores_[0] > 0 ? 1 : 0;
  return static_cast<double>(std::ranges::max_element(scores_) - scores_.begin());
}

std::span<const double> Predictor::probabilities() {
  if (probabilities_.size() == 2) {
    probabilities_ = {1 / (1 + std::exp(scores_[0])), 1 / (1 + std::exp(-scores_[0]))};
  } else if (!probabilities_.empty()) {
    const double top = std::ranges::max(scores_);
    double total = 0;
    for (std::size_t k = 0; k < scores_.size(); ++k) {
      total += probabilities_[k] = std::exp(scores_[k] - top);
    }
    for (double& probability : probabilities_) probability /= total;
  }
  return probabilities_;
}

double Predictor::log_loss(double target) const {
  if (scores_.size() == 1) {
    const double margin = (2 * target - 1) * scores_[0];
    return std::log1p(std::exp(-std::abs(margin))) + std::max(-margin, 0.0);
  }
  const double top = std::ranges::max(scores_);
  double total = 0;
  for (const double score : scores_) total += std::exp(score - top);
  return std::log(total) + top - scores_[static_cast<std::size_t>(target)];
}

double Predictor::loss(double target) const {
  return loss_with_outputs(*model_.loss, model_.outputs()).derive(scores_, target, slopes_);
}

}  // namespace dist::learn
