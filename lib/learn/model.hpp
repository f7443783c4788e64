#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learn/examples.hpp"
#include "learn/loss.hpp"

namespace dist::learn {

// A trained model, in the numbering and the units of its input.
struct Model {
  Loss loss = Loss::logistic;
  std::vector<std::string> classes;  // none under the squared loss
  std::int64_t features = 0;
  Buffer<double> weights;  // outputs x features
  std::vector<double> intercept;

  int outputs() const { return outputs_for(classes.size()); }
};

// Predicts row after row. Features that the model lacks count for nothing.
class Predictor {
 public:
  explicit Predictor(const Model& model);

  // A number, or the position of the likeliest class.
  double predict(const Examples& examples, std::int64_t row);
  // Of each class, for the row last predicted.
  std::span<const double> probabilities();

 private:
  const Model& model_;
  std::vector<double> scores_;
  std::vector<double> probabilities_;
};

// How well a model does on some rows. The scores of several sets of rows add up.
struct Score {
  std::int64_t rows = 0;
  std::int64_t strangers = 0;  // rows of none of the model's classes
  double total = 0;

  // A target of NaN is no label, and is not counted; a class of -1 is a stranger.
  void add(const Model& model, double prediction, double target);
  // The accuracy, or the root of the mean squared error.
  double value(const Model& model) const;

  Score operator+(const Score& other) const {
    return {rows + other.rows, strangers + other.strangers, total + other.total};
  }
};

}  // namespace dist::learn
