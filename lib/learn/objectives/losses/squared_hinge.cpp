#include <algorithm>

#include "learn/objectives/losses/instance.hpp"

namespace dist::learn {

// The sum over the outputs of max(0, 1 - y f)^2, where y is +1 for the row's class and else -1.
struct SquaredHingeLoss final : Loss {
  std::string_view name() const override { return "squared-hinge"; }
  Labels labels() const override { return Labels::each_class; }

  double derive(In scores, double target, Out slopes) const override {
    double total = 0;
    for (std::size_t k = 0; k < scores.size(); ++k) {
      const double sign = sign_of(k, scores.size(), target);
      const double shortfall = std::max(1 - sign * scores[k], 0.0);
      slopes[k] = -2 * sign * shortfall;
      total += shortfall * shortfall;
    }
    return total;
  }
  double conjugate(In slopes, double target) const override {
    double total = 0;
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      total += slopes[k] * (sign_of(k, slopes.size(), target) + slopes[k] / 4);
    }
    return total;
  }
  bool can_have(In slopes, double target) const override {
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      if (!(slopes[k] * sign_of(k, slopes.size(), target) <= 0)) return false;
    }
    return true;
  }

  double max_curvature() const override { return 2; }
  double curvature(In from, In to, double /*target*/) const override {
    for (std::size_t k = 0; k < from.size(); ++k) {
      if (from[k] != 0 || to[k] != 0) return 2;
    }
    return 0;
  }

 private:
  // A lone output scores the second of two classes.
  static double sign_of(std::size_t output, std::size_t outputs, double target) {
    return target == static_cast<double>(outputs == 1 ? 1 : output) ? 1 : -1;
  }
};

template const Loss& loss_instance<SquaredHingeLoss>();

}  // namespace dist::learn
