#pragma once

#include <optional>
#include <string>

#include "base/config/schema.hpp"
#include "learn/server/types.hpp"

namespace dist::problem {

// The table [train].
struct Training {
  std::optional<const learn::Loss*> loss;
  std::string class_weight;
  std::optional<int> folds;
  learn::Penalty penalty{.l2 = 1e-4};
  std::string init;
  ps::Options solver;

  void declare(config::Schema& schema);
  void check(const config::Schema& schema, int ranks) const;
};

config::Kind<const learn::Loss*> loss_kind();
config::Kind<ps::Method> optimizer_kind();

}  // namespace dist::problem
