#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runner/record/value.hpp"

namespace dist::batch {

struct State {
  std::string name;  // "queued", "running", "done", ...
  std::string detail;
  record::Value seconds;
};
// By the name of the run.
using States = std::vector<std::pair<std::string, State>>;

// Of a run, of the points of a sweep, or of everything in a folder such as runs/.
States states_under(const std::string& path);

}  // namespace dist::batch
