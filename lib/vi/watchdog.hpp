#pragma once

#include "vi/iterate.hpp"

namespace dist::vi {

// Tells a method that goes round in circles from one that is slow. No single step shows that:
// while a policy improves, the residual may rise for a long time.
class Watchdog {
 public:
  enum class Verdict {
    fine,      // over a window of steps, the least residual is below `fall` times the last window's
    creeping,  // it is not, but the values moved the same way at every step
    stuck,
  };

  Watchdog(int window, double fall) : window_(window), fall_(fall) {}

  // All is fine until a window ends.
  Verdict judge(const Residual& residual) {
    least_ = std::min(least_, residual.change.width());
    // Steps of the size of rounding can creep on for ever.
    const bool real = residual.change.width() > noise_factor * residual.rounding;
    rises_ += static_cast<int>(real && residual.value_sum > last_sum_);
    falls_ += static_cast<int>(real && residual.value_sum < last_sum_);
    last_sum_ = residual.value_sum;
    if (++steps_ < window_) return Verdict::fine;

    const bool fell = least_ < fall_ * least_before_;
    const bool steady = std::max(rises_, falls_) == window_;
    least_before_ = std::exchange(least_, mdp::infinity);
    steps_ = rises_ = falls_ = 0;
    if (fell) return Verdict::fine;
    return steady ? Verdict::creeping : Verdict::stuck;
  }

  // Rounding alone can keep a slowly mixing chain's residual this many times above one backup's.
  static constexpr double noise_factor = 1e4;

 private:
  int window_;
  double fall_;
  int steps_ = 0;
  int rises_ = 0;
  int falls_ = 0;
  double least_ = mdp::infinity;
  double least_before_ = mdp::infinity;
  double last_sum_ = 0;
};

}  // namespace dist::vi
