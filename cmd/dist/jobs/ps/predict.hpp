#pragma once

#include <optional>
#include <string>

#include "learn/data/columns.hpp"

namespace dist::jobs {

struct PredictRequest {
  std::string run_folder;
  std::string data;
  std::optional<std::string> output;  // standard output by default
  formats::DataOptions tables;
};

// Writes the predictions as CSV, and prints a line about them.
void predict(const PredictRequest& request);

}  // namespace dist::jobs
