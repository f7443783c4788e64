#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/config/schema.hpp"

namespace dist::config {

// A swept key and its values.
struct Axis {
  std::string key;
  std::vector<Setting> values;
};

// What the user asked for, before any value is checked.
struct Experiment {
  std::string file;  // empty if there is none
  std::optional<Setting> job;
  Words tables;  // those of the file, empty ones too
  Settings settings;
  std::vector<Axis> axes;
};

struct FlagValue {
  std::string name;  // without the dashes
  std::string value;
};

Experiment read_experiment(const std::string& path);
// Whether a regular file's first line that is no comment, if it has one, is a [table] or key =
// value.
bool begins_as_toml(const std::string& path);

// The items of an array in TOML syntax, or the one value that is not an array.
std::vector<Setting> parse_toml_value(const std::string& text, const std::string& where);

// Refuses unknown keys, makes paths absolute, and lays the flags over the file. Flags that are
// neither a key's nor --set are left to the caller.
void apply_flags(Experiment& experiment, const Schema& schema, const std::vector<FlagValue>& flags);

inline bool is_from_flag(const Setting& setting) { return setting.where.starts_with("--"); }

}  // namespace dist::config
