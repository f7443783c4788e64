#include "learn/model.hpp"

namespace dist::learn {

Predictor::Predictor(const Model& model)
    : model_(model), scores_(model.outputs()), probabilities_(model.classes.size()) {}

double Predictor::predict(const Examples& examples, std::int64_t row) {
  scores_ = model_.intercept;
  for (std::int64_t at = examples.starts[row]; at < examples.starts[row + 1]; ++at) {
    const Key feature = examples.entries[at].key;
    if (feature >= model_.features) continue;
    const double value = examples.exact_value(at);
    for (std::size_t k = 0; k < scores_.size(); ++k) {
      scores_[k] += value * model_.weights[k * model_.features + feature];
    }
  }
  if (model_.classes.empty()) return scores_[0];
  if (scores_.size() == 1) return scores_[0] > 0 ? 1 : 0;
  return static_cast<double>(std::ranges::max_element(scores_) - scores_.begin());
}

std::span<const double> Predictor::probabilities() {
  if (probabilities_.size() == 2) {
    probabilities_ = {1 / (1 + std::exp(scores_[0])), 1 / (1 + std::exp(-scores_[0]))};
  } else if (!probabilities_.empty()) {
    softmax(scores_.data(), model_.outputs(), probabilities_.data());
  }
  return probabilities_;
}

void Score::add(const Model& model, double prediction, double target) {
  if (std::isnan(target)) return;
  ++rows;
  if (model.classes.empty()) {
    total += (prediction - target) * (prediction - target);
  } else {
    total += prediction == target ? 1 : 0;
    strangers += target < 0 ? 1 : 0;
  }
}

double Score::value(const Model& model) const {
  const double mean = total / static_cast<double>(rows);
  return model.classes.empty() ? std::sqrt(mean) : mean;
}

}  // namespace dist::learn
