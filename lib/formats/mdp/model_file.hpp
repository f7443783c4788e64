#pragma once

#include <functional>
#include <string>
#include <vector>

#include "comm/comm.hpp"
#include "formats/mdp/labels.hpp"
#include "mdp/model.hpp"

namespace dist::formats {

// A row whose sum is this close to 1 is rescaled; any other is refused, unless `normalize` is set.
inline constexpr double row_sum_slack = 1e-5;

struct ModelRequest {
  std::string path;
  std::vector<std::string> terminal;  // labels; any actions that these states have are dropped
  bool normalize = false;
  // Sees the whole model's size before its arrays are allocated, and may throw.
  std::function<void(const mdp::ModelSize&)> admit = [](const mdp::ModelSize&) {};
};

struct NamedModel {
  mdp::Model block;
  Names states;                                         // of the block
  Names actions;                                        // all of them
  mdp::Objective objective = mdp::Objective::minimize;  // for costs; maximize for rewards
};

// Collective. Gives each rank a block with about as many transitions as the others have. The
// model, to the last bit, does not depend on the rank count. See docs/model-formats.md.
NamedModel read_model(Comm& comm, const ModelRequest& request);

// Refuses a model that `ranks` blocks cannot number with 32 bits.
void check_index_limits(const std::string& source, const mdp::ModelSize& size, int ranks);

}  // namespace dist::formats
