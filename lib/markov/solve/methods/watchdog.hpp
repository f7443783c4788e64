#pragma once

#include "markov/solve/iterate.hpp"

namespace dist::markov {

// Tells a method that cycles from one that is slow. No single step shows that:
// while a policy improves, the residual may rise for a long time.
class Watchdog {
 public:
  enum class Verdict {
    fine,      // over a window of steps, the least residual is below `fall` times the last window's
    drifting,  // it is not, but the values moved the same way at every step
    stuck,
  };

  Watchdog(int window, double fall) : window_(window), fall_(fall) {}

  // All is fine until a window ends.
  Verdict judge(const Residual& residual) {
    least_ = std::min(least_, residual.change.width());
    // Steps of the size of rounding can go on for ever.
    const bool real = !residual.is_noise();
    rises_ += static_cast<int>(real && residual.value_sum > last_sum_);
    falls_ += static_cast<int>(real && residual.value_sum < last_sum_);
    last_sum_ = residual.value_sum;
    if (++steps_ < window_) return Verdict::fine;

    const bool fell = least_ < fall_ * least_before_;
    const bool steady = std::max(rises_, falls_) == window_;
    least_before_ = std::exchange(least_, infinity);
    steps_ = rises_ = falls_ = 0;
    if (fell) return Verdict::fine;
    return steady ? Verdict::drifting : Verdict::stuck;
  }

 private:
  int window_;
  double fall_;
  int steps_ = 0;
  int rises_ = 0;
  int falls_ = 0;
  double least_ = infinity;
  double least_before_ = infinity;
  double last_sum_ = 0;
};

}  // namespace dist::markov
