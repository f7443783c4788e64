#pragma once

#include <fmt/core.h>
#include <dist/model.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/config/schema.hpp"

namespace dist::library {

// Options on their way through a job's schema, so that they get the command's checks and messages.
struct Keys {
  template <class T>
  void set(const char* key, const std::optional<T>& value) {
    if (value) given[key] = {{fmt::format("{}", *value)}};
  }
  void set(const char* key, const std::vector<std::string>& list) {
    if (!list.empty()) given[key] = {list, true};
  }

  std::string text() const;  // to compare with another rank's

  config::Settings given;
};

std::string text_of(const FileKeys& keys);

// The keys that a call takes as FileKeys.
struct FileKeySet {
  std::string_view table;
  std::span<const std::string_view> names;
  std::string_view others;  // where other settings go
};
extern const FileKeySet model_file_keys;
extern const FileKeySet training_file_keys;
extern const FileKeySet prediction_keys;

// Checks the keys and stores them in the schema's members. One that is given several times is a
// list.
void assign_keys(config::Schema& schema, const FileKeys& keys, const FileKeySet& taken,
                 config::Settings others = {});

// The reverse: those of the keys that have a value in the schema's members.
FileKeys keys_in(const config::Schema& schema, const FileKeySet& taken);

}  // namespace dist::library
