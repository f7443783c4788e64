#pragma once

#include "base/config/experiment.hpp"

namespace dist::jobs {

// Turns each range in model.constants into a sweep, unless only properties use its constant.
void sweep_ranges(config::Experiment& experiment);

}  // namespace dist::jobs
