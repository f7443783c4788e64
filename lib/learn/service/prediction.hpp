#pragma once

#include <functional>

#include "base/config/schema.hpp"
#include "learn/service/saved_model.hpp"

namespace dist::problem {

// The keys that say how the rows to predict are read.
config::Schema prediction_schema(formats::DataOptions& options);

struct PredictedFile {
  std::int64_t rows = 0;
  std::vector<formats::TableReading> readings;
  std::vector<std::string> warnings;
};

// Takes the predictor, which describes the row; a number, or the position of the likeliest class;
// and the row's target, which is NaN if it has no label.
using OnPrediction = std::function<void(learn::Predictor&, double prediction, double target)>;

// Streams a table or a LIBSVM file through the model's encoding, with one call for each row.
PredictedFile predict_file(const SavedModel& saved, const std::string& path,
                           const formats::DataOptions& options, const OnPrediction& on_row);

}  // namespace dist::problem
