#include "learn/objectives/losses/instance.hpp"

namespace dist::learn {

struct SquaredLoss final : Loss {
  std::string_view name() const override { return "squared"; }
  Labels labels() const override { return Labels::numbers; }

  double derive(In score, double target, Out slope) const override {
    slope[0] = score[0] - target;
    return slope[0] * slope[0] / 2;
  }
  double conjugate(In slope, double target) const override {
    return slope[0] * (slope[0] / 2 + target);
  }
  bool can_have(In /*slope*/, double /*target*/) const override { return true; }
  double max_curvature() const override { return 1; }
};

template const Loss& loss_instance<SquaredLoss>();

}  // namespace dist::learn
