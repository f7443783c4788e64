#pragma once

#include <vector>

#include "learn/objectives/model.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::ps {

struct RocPoint {
  double false_positive_rate = 0;
  double true_positive_rate = 0;
};

// How well a model does on some rows, each of which counts once. A figure that does not apply to
// the model, or is undefined for these rows, is empty.
struct Metrics {
  std::int64_t rows = 0;       // that have a label
  std::int64_t strangers = 0;  // whose label is none of the classes; they count only as wrong
  std::optional<double> accuracy;
  std::optional<double> log_loss;
  std::optional<double> auc;
  std::optional<double> deviance;
  std::optional<double> rmse;
  std::optional<double> r2;
  std::vector<RocPoint> roc;  // from (0, 0) to (1, 1), in about 200 steps
};

// Collects one rank's predictions.
class Scorer {
 public:
  explicit Scorer(const learn::Model& model)
      : loss_function_(*model.loss), classes_(model.classes.size()) {}

  // For the row last predicted. A target of NaN is no label; a class of -1 is a stranger.
  void add(const learn::Predictor& predictor, double prediction, double target);
  // Collective.
  Metrics finish(Comm& comm) &&;

 private:
  // The mean and the sum of squared deviations, by Welford's method, so that they can be merged.
  struct Spread {
    double count = 0;
    double mean = 0;
    double squares = 0;
    Spread operator+(const Spread& other) const;
  };

  const learn::Loss& loss_function_;
  std::size_t classes_;
  std::int64_t rows_ = 0;
  std::int64_t strangers_ = 0;
  double correct_ = 0;
  double loss_ = 0;      // the log loss, or the squared error
  double deviance_ = 0;  // NaN once a label is outside the loss's range
  Spread targets_;
  std::vector<double> negatives_;  // the scores of the rows of each of two classes
  std::vector<double> positives_;
};

// Collective. `piece` is this rank's piece of the model.
Metrics score_rows(Comm& comm, const learn::Model& piece, const learn::Examples& rows);

}  // namespace dist::ps
