#pragma once

#include <dist/solve.hpp>

#include "library/model.hpp"

namespace dist {

struct Solution::State {
  Model model;
  analysis::Request request;
  vi::Solution solution;  // of this rank's block
  std::vector<std::string> warnings;

  const Internals::State<Model>& held() const { return *Internals::state(model); }
  const Communicator& communicator() const { return held().dynamics->communicator; }
  analysis::Subject subject() const { return held().subject(); }
};

namespace library {

// All that a solve found, as the command writes it to its files.
using Found = Internals::State<Solution>;

}  // namespace library
}  // namespace dist
