#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "learn/data/examples.hpp"
#include "learn/objectives/loss.hpp"

namespace dist::learn {

// A linear model, in the numbering and the units of its input, or one rank's piece of it. Pieces
// differ only in `features` and `weights`, and a lower rank's features come before a higher one's.
struct Model {
  const Loss* loss = nullptr;
  std::vector<std::string> classes;  // none if the labels are numbers
  std::int64_t width = 0;            // the count of columns, were the weights a matrix
  std::vector<double> intercept;
  std::vector<double> fill;  // for each of a table's numeric columns, what a missing cell becomes

  Buffer<Feature> features;  // ascending; any other has the weight 0
  Buffer<double> weights;    // features x outputs

  int outputs() const { return outputs_for(classes.size()); }
  std::span<const double> weights_at(std::size_t position) const {
    return std::span(weights).subspan(position * outputs(), outputs());
  }

  // The same model with no features.
  Model without_weights() const { return {loss, classes, width, intercept, fill}; }
  // Appends a feature, unless its weights are all 0.
  void add(Feature feature, std::span<const double> its_weights);
  // outputs x width
  std::vector<double> dense_weights() const;
};

// Predicts row after row. Features that the model lacks count for nothing.
class Predictor {
 public:
  explicit Predictor(const Model& model);

  // A number, or the position of the likeliest class.
  double predict(const Examples& examples, std::int64_t row);

  // These describe the row last predicted.
  std::span<const double> scores() const { return scores_; }
  std::span<const double> probabilities();  // of each class, if the loss has any
  double loss(double target) const;         // that the model was trained on
  double log_loss(double target) const;     // -log(the probability of that class)

 private:
  void add_feature(Feature feature, double value);

  const Model& model_;
  std::vector<std::uint32_t> positions_;  // by feature, for those below array_keys
  std::vector<double> scores_;
  mutable std::vector<double> slopes_;  // scratch
  std::vector<double> probabilities_;
};

}  // namespace dist::learn
