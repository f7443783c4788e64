#pragma once

#include <string>

#include "learn/data/dataset.hpp"
#include "learn/objectives/model.hpp"

namespace dist::problem {

// A run folder's model.json and weights.
struct SavedModel {
  learn::Model model;
  formats::InputForm form;
  std::string json;  // model.json, on one line
};

// Collective.
void write_model(Comm& comm, const std::string& folder, const learn::Model& piece,
                 const formats::InputForm& form);
// Piece `part` of `parts`. `path` is a run folder, or the model.json in one.
SavedModel read_model(const std::string& path, int part = 0, int parts = 1);
// What SavedModel::json would be for this model.
std::string model_json(const learn::Model& model, const formats::InputForm& form);
// The model that SavedModel::json describes, with no weights yet.
SavedModel parse_model_json(const std::string& json);

}  // namespace dist::problem
