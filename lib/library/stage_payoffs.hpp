#pragma once

#include "library/model.hpp"

namespace dist::library {

// Turns a caller's table for a stage into the payoffs of a block's rows. It keeps no table, but
// only a hash of each, so that Q-values never come from other payoffs than the values did.
class StageTables {
 public:
  StageTables(std::shared_ptr<const Description> description, problem::Model model,
              const markov::Problem& problem, StagePayoffs table_of);

  // For a step whose errors the ranks agree on. The solve must have asked before any other thread.
  std::vector<double> rows_at(std::int64_t stage, Call& call);

 private:
  std::shared_ptr<const Description> description_;
  problem::Model model_;
  double worst_;
  StagePayoffs table_of_;
  std::vector<std::optional<std::size_t>> hashes_;
};

}  // namespace dist::library
