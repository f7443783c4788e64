#pragma once

#include <fmt/core.h>
#include <dist/model.hpp>

#include <optional>
#include <string>

#include "config/schema.hpp"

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

  config::Settings given;
};

// The keys of one table. A key that is given several times is a list.
inline config::Settings settings_in(const std::string& table, const FileKeys& keys) {
  config::Settings given;
  for (const auto& [name, word] : keys) {
    config::Setting& setting = given[fmt::format("{}.{}", table, name)];
    setting.words.push_back(word);
    setting.is_list = setting.words.size() > 1;
  }
  return given;
}

}  // namespace dist::library
