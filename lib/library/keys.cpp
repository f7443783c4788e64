#include "library/keys.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace dist::library {
namespace {

constexpr auto about_model_files = std::to_array<std::string_view>(
    {"terminal", "normalize", "separator", "decimal", "header", "columns", "constants", "rewards",
     "criterion", "goal", "horizon"});
constexpr auto about_training_files = std::to_array<std::string_view>(
    {"label", "ignore", "categorical", "missing", "weight", "hash_bits", "separator", "decimal",
     "header", "generator", "rows", "features", "words"});
constexpr auto about_predictions =
    std::to_array<std::string_view>({"separator", "decimal", "header", "ignore", "missing"});

// `name` may be an entry of a key, as in columns.state.
bool is_among(std::string_view name, const FileKeySet& set) {
  return std::ranges::count(set.names, name.substr(0, name.find('.'))) > 0;
}

}  // namespace

const FileKeySet model_file_keys{"model", about_model_files,
                                 "the options of solve say how to solve it"};
const FileKeySet training_file_keys{
    "data", about_training_files,
    "the TrainOptions say how to train, and a Predictor scores other files"};
const FileKeySet prediction_keys{"data", about_predictions, "the model remembers the rest"};

std::string Keys::text() const {
  std::string text;
  for (const auto& [key, setting] : given) text += fmt::format("{}={}\n", key, setting.words);
  return text;
}

std::string text_of(const FileKeys& keys) { return fmt::format("{}", keys); }

void assign_keys(config::Schema& schema, const FileKeys& keys, const FileKeySet& taken,
                 config::Settings others) {
  config::Settings given = std::move(others);
  for (const auto& [name, word] : keys) {
    if (!is_among(name, taken)) {
      throw InputError(name, "this is no key for reading a file",
                       fmt::format("use {}; {}", fmt::join(taken.names, ", "), taken.others));
    }
    const std::string key = fmt::format("{}.{}", taken.table, name);
    config::Setting& setting = given[key];
    setting.words.push_back(word);
    setting.is_list = setting.words.size() > 1;
    if (const auto option = schema.find(key); setting.is_list && option && !option->is_list) {
      throw InputError(name, "this key takes one value", "give it once");
    }
  }
  schema.assign(given);
}

FileKeys keys_in(const config::Schema& schema, const FileKeySet& taken) {
  FileKeys keys;
  for (const config::Option& option : schema.flattened()) {
    if (option.table != taken.table || !is_among(option.name, taken)) continue;
    for (const std::string& word : option.load().value_or(config::Words())) {
      keys.emplace(option.name, word);
    }
  }
  return keys;
}

}  // namespace dist::library
