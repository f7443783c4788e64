#include <algorithm>
#include <cmath>

#include "learn/objectives/losses/instance.hpp"

namespace dist::learn {

// The slope is the probability of class 1, less the target. So its size is the probability of the
// wrong class.
struct LogisticLoss final : Loss {
  std::string_view name() const override { return "logistic"; }
  Labels labels() const override { return Labels::two_classes; }

  double derive(In score, double target, Out slope) const override {
    const double sign = 2 * target - 1;
    const double margin = sign * score[0];
    const double odds = std::exp(-std::abs(margin));
    slope[0] = -sign * (margin > 0 ? odds : 1) / (1 + odds);
    return log_1_plus(odds) + std::max(-margin, 0.0);
  }
  void slope(In score, double target, Out slope) const override {
    const double sign = 2 * target - 1;
    slope[0] = -sign / (1 + std::exp(sign * score[0]));
  }
  double conjugate(In slope, double /*target*/) const override {
    const double wrong = std::abs(slope[0]);
    return 0 < wrong && wrong < 1 ? wrong * std::log(wrong) + (1 - wrong) * log_1_plus(-wrong) : 0;
  }
  bool can_have(In slope, double target) const override {
    return 0 <= slope[0] + target && slope[0] + target <= 1 && slope[0] * (1 - 2 * target) >= 0;
  }

  double max_curvature() const override { return 0.25; }
  double curvature(In from, In to, double /*target*/) const override {
    const double a = std::abs(from[0]);
    const double b = std::abs(to[0]);
    const double nearest_half = std::clamp(0.5, std::min(a, b), std::max(a, b));
    return nearest_half * (1 - nearest_half);
  }
};

template const Loss& loss_instance<LogisticLoss>();

}  // namespace dist::learn
