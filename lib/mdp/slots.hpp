#pragma once

#include "mdp/model.hpp"

namespace dist::mdp {

// The kernels take a block whose next states are positions in a vector of values. The block's own
// states lie side by side in it; the other slots hold copies of other blocks' values.
struct Slots {
  Index first_own = 0;
  Index count = 0;
};

}  // namespace dist::mdp
