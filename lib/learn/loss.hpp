#pragma once

#include <algorithm>
#include <cmath>

namespace dist::learn {

enum class Loss { logistic, softmax, squared };

// A loss is a function of a row's scores, one for each output, and of its target.
//   derive(scores, target, slopes)   returns the loss and writes its gradient in the scores
//   slope(scores, target, slopes)    writes the gradient alone
//   conjugate(slopes, target)        the convex conjugate
//   curvature(from, to, target)      a bound on the curvature between two such gradients
//   max_curvature                    a bound for any two

inline double p_log_p(double p) { return p > 0 ? p * std::log(p) : 0; }

// Writes the probabilities, and returns the log of the sum of exp(score).
inline double softmax(const double* scores, int classes, double* probabilities) {
  const double top = *std::max_element(scores, scores + classes);
  double total = 0;
  for (int k = 0; k < classes; ++k) total += probabilities[k] = std::exp(scores[k] - top);
  for (int k = 0; k < classes; ++k) probabilities[k] /= total;
  return top + std::log(total);
}

struct SquaredLoss {
  static constexpr double max_curvature = 1;
  static constexpr int outputs() { return 1; }

  static void slope(const double* score, double target, double* slope) { *slope = *score - target; }
  static double derive(const double* score, double target, double* slope) {
    *slope = *score - target;
    return *slope * *slope / 2;
  }
  static double conjugate(const double* slope, double target) {
    return *slope * (*slope / 2 + target);
  }
  static double curvature(const double* /*from*/, const double* /*to*/, double /*target*/) {
    return 1;
  }
};

// The target is 0 or 1, and the slope is the probability of 1 less the target.
struct LogisticLoss {
  static constexpr double max_curvature = 0.25;
  static constexpr int outputs() { return 1; }

  static void slope(const double* score, double target, double* slope) {
    const double sign = 2 * target - 1;
    *slope = -sign / (1 + std::exp(sign * *score));
  }
  static double derive(const double* score, double target, double* slope) {
    const double sign = 2 * target - 1;
    const double margin = sign * *score;
    const double odds = std::exp(-std::abs(margin));
    *slope = -sign * (margin > 0 ? odds : 1) / (1 + odds);
    return std::log1p(odds) + std::max(-margin, 0.0);
  }
  static double conjugate(const double* slope, double /*target*/) {
    return p_log_p(std::abs(*slope)) + p_log_p(1 - std::abs(*slope));
  }
  static double curvature(const double* from, const double* to, double /*target*/) {
    const double a = std::abs(*from);
    const double b = std::abs(*to);
    const double nearest_half = std::clamp(0.5, std::min(a, b), std::max(a, b));
    return nearest_half * (1 - nearest_half);
  }
};

// The slopes are the probabilities, less 1 at the target.
struct SoftmaxLoss {
  static constexpr double max_curvature = 0.5;
  int classes;
  int outputs() const { return classes; }

  void slope(const double* scores, double target, double* slopes) const {
    derive(scores, target, slopes);
  }
  double derive(const double* scores, double target, double* slopes) const {
    const double log_total = softmax(scores, classes, slopes);
    slopes[static_cast<int>(target)] -= 1;
    return log_total - scores[static_cast<int>(target)];
  }
  double conjugate(const double* slopes, double target) const {
    double total = 0;
    for (int k = 0; k < classes; ++k) total += p_log_p(slopes[k] + (k == target));
    return total;
  }
  // Along a step d, the conjugate's second derivative is the sum of d_k^2 / p_k.
  double curvature(const double* from, const double* to, double target) const {
    double length = 0;
    double bend = 0;
    for (int k = 0; k < classes; ++k) {
      const double square = (to[k] - from[k]) * (to[k] - from[k]);
      length += square;
      if (square > 0) bend += square / std::max(std::max(from[k], to[k]) + (k == target), 1e-300);
    }
    return bend > 0 ? std::min(length / bend, max_curvature) : max_curvature;
  }
};

// Calls use(loss) with the loss's own type, so that kernels are compiled for each.
template <class Use>
auto with_loss(Loss loss, int outputs, Use use) {
  if (loss == Loss::logistic) return use(LogisticLoss{});
  if (loss == Loss::squared) return use(SquaredLoss{});
  return use(SoftmaxLoss{outputs});
}

}  // namespace dist::learn
