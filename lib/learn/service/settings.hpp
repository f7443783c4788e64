#pragma once

#include <optional>
#include <string>

#include "base/config/fields.hpp"
#include "learn/data/columns.hpp"
#include "learn/server/types.hpp"

namespace dist {
struct TrainOptions;
}

namespace dist::problem {

struct Training;
using TrainFields = config::Fields<Training, TrainOptions>;

// The keys of ps-train.
struct Training : ps::Options {
  TrainFields declare(config::Schema& keys);
  // Both throw a KeyError for keys that do not go together. Rows in arrays need only the first.
  void check_solver(int ranks) const;
  void check_data(int ranks);

  std::vector<std::string> train;
  std::vector<std::string> test;
  formats::DataOptions tables;
  std::optional<int> hash_bits;
  std::optional<bool> standardize;

  std::string generator;
  std::optional<std::int64_t> rows;  // check_data() sets these three for a generator
  std::optional<std::int64_t> features;
  std::optional<int> words;

  std::optional<const learn::Loss*> loss;
  double l2 = 1e-4;
  double l1 = 0;
  std::string class_weight;
  std::optional<int> folds;
  std::string init;

  std::vector<learn::Penalty> path;  // no key: the library cross-validates these in one call
};

config::Kind<const learn::Loss*> loss_kind();
config::Kind<ps::Method> optimizer_kind();

}  // namespace dist::problem
