#include <algorithm>
#include <cmath>

#include "learn/objectives/losses/instance.hpp"

namespace dist::learn {

// y exp(-f) + f, less its least value, which makes it half the deviance. The curvature is y over
// the predicted mean, and the slope is 1 less that.
struct GammaLoss final : Loss {
  std::string_view name() const override { return "gamma"; }
  Labels labels() const override { return Labels::numbers; }
  LabelRange range() const override { return LabelRange::above_0; }
  std::optional<double> variance_power() const override { return 2; }

  double derive(In score, double target, Out slope) const override {
    const double log_ratio = std::log(target) - score[0];
    slope[0] = -exp_less_1(log_ratio);
    return std::max(-slope[0] - log_ratio, 0.0);
  }
  double conjugate(In slope, double target) const override {
    return slope[0] * std::log(target) + entropy_from_1(-slope[0]);
  }
  bool can_have(In slope, double /*target*/) const override { return slope[0] <= 1; }

  double max_curvature() const override { return HUGE_VAL; }
  double curvature(In from, In to, double /*target*/) const override {
    return 1 - std::min(from[0], to[0]);
  }
};

template const Loss& loss_instance<GammaLoss>();

}  // namespace dist::learn
