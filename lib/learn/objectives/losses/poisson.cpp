#include <algorithm>
#include <cmath>

#include "learn/objectives/losses/instance.hpp"

namespace dist::learn {

// exp(f) - y f, less its least value, which makes it half the deviance. The slope is the predicted
// mean less y, and the curvature is that mean.
struct PoissonLoss final : Loss {
  std::string_view name() const override { return "poisson"; }
  Labels labels() const override { return Labels::numbers; }
  LabelRange range() const override { return LabelRange::from_0; }
  std::optional<double> variance_power() const override { return 1; }

  double derive(In score, double target, Out slope) const override {
    if (target == 0) return slope[0] = std::exp(score[0]);
    const double log_ratio = score[0] - std::log(target);
    const double excess = exp_less_1(log_ratio);
    slope[0] = target * excess;
    return target * std::max(excess - log_ratio, 0.0);
  }
  void slope(In score, double target, Out slope) const override {
    slope[0] = std::exp(score[0]) - target;
  }
  double conjugate(In slope, double target) const override {
    const double s = slope[0];
    if (target == 0) return s > 0 ? s * std::log(s) - s : 0;
    return s * std::log(target) + target * entropy_from_1(s / target);
  }
  bool can_have(In slope, double target) const override { return slope[0] >= -target; }

  double max_curvature() const override { return HUGE_VAL; }
  double curvature(In from, In to, double target) const override {
    return std::max(from[0], to[0]) + target;
  }
};

template const Loss& loss_instance<PoissonLoss>();

}  // namespace dist::learn
