#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/config/schema.hpp"
#include "learn/data/columns.hpp"

namespace dist::problem {

// The table [data].
struct DataSettings {
  std::vector<std::string> train;
  std::vector<std::string> test;
  formats::DataOptions tables;
  std::optional<int> hash_bits;
  std::optional<bool> standardize;

  std::string generator;
  std::optional<std::int64_t> rows;  // check() sets these three for a generator
  std::optional<std::int64_t> features;
  std::optional<int> words;

  void declare(config::Schema& schema);
  void check(const config::Schema& schema, int workers);
};

}  // namespace dist::problem
