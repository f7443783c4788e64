#include <algorithm>
#include <cmath>

#include "learn/objectives/losses/instance.hpp"

namespace dist::learn {

// The slopes are the probabilities, less 1 at the target. Nothing is subtracted from a number
// near 1, so that a row that is classified almost perfectly keeps its digits.
struct SoftmaxLoss final : Loss {
  std::string_view name() const override { return "softmax"; }
  Labels labels() const override { return Labels::classes; }

  double derive(In scores, double target, Out slopes) const override {
    const auto right = static_cast<std::size_t>(target);
    const double top = std::ranges::max(scores);
    double wrong = 0;
    for (std::size_t k = 0; k < scores.size(); ++k) {
      slopes[k] = std::exp(scores[k] - top);
      if (k != right) wrong += slopes[k];
    }
    const double total = slopes[right] + wrong;
    slopes[right] = -wrong;
    for (double& slope : slopes) slope /= total;
    return scores[right] == top ? log_1_plus(wrong) : std::log(total) + (top - scores[right]);
  }
  double conjugate(In slopes, double target) const override {
    const double right = slopes[static_cast<std::size_t>(target)];
    double total = right > -1 ? (1 + right) * log_1_plus(right) : 0;
    for (const double wrong : slopes) total += wrong > 0 ? wrong * std::log(wrong) : 0;
    return total;
  }
  bool can_have(In slopes, double target) const override {
    double wrong = 0;
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      if (static_cast<double>(k) == target) continue;
      if (!(slopes[k] >= 0)) return false;
      wrong += slopes[k];
    }
    return wrong <= 1;
  }

  double max_curvature() const override { return 0.5; }
  // Along a step d, the conjugate's second derivative is the sum of d_k^2 / p_k.
  double curvature(In from, In to, double target) const override {
    double length = 0;
    double bend = 0;
    for (std::size_t k = 0; k < from.size(); ++k) {
      const double square = (to[k] - from[k]) * (to[k] - from[k]);
      const double probability = std::max(from[k], to[k]) + (static_cast<double>(k) == target);
      length += square;
      if (square > 0) bend += square / std::max(probability, 1e-300);
    }
    return bend > 0 ? std::min(length / bend, max_curvature()) : max_curvature();
  }
};

template const Loss& loss_instance<SoftmaxLoss>();

}  // namespace dist::learn
