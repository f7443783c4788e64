#pragma once

#include <functional>

#include "base/error.hpp"

namespace dist {

// What the world outside asks of a running job. A signal or a timer reaches ranks at different
// moments, so the job polls on every rank and acts on the largest answer.
enum class Demand : int { carry_on, checkpoint, checkpoint_and_stop };

// For a phase that has nothing to save.
inline void throw_if_stop(Demand demand) {
  if (demand == Demand::checkpoint_and_stop) throw Error(ExitStatus::interrupted, "");
}

// Called many times a second. It must not communicate, and may throw to end the job.
using Poll = std::function<Demand()>;

}  // namespace dist
