#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "learn/data/label_range.hpp"

namespace dist::learn {

// What a loss takes as a row's target, and how many scores it needs for the row.
enum class Labels {
  numbers,      // any number of the loss's range; one score
  two_classes,  // 0 or 1; one score, which is positive for 1
  classes,      // from 0; a score for each, with the slopes of cross-entropy
  each_class,   // from 0; a score for each against the rest, or one score for two classes
};

// A smooth convex function of a row's scores, which is never negative. Its gradient in the scores
// is called the row's slopes.
class Loss {
 public:
  using In = std::span<const double>;
  using Out = std::span<double>;

  virtual ~Loss() = default;

  virtual std::string_view name() const = 0;
  virtual Labels labels() const = 0;
  virtual LabelRange range() const { return LabelRange::any; }
  // For a loss whose score is the log of a mean: the power of that mean to which it takes the
  // variance to be proportional. Only such a loss takes offsets.
  virtual std::optional<double> variance_power() const { return std::nullopt; }
  bool has_log_link() const { return variance_power().has_value(); }
  bool has_probabilities() const {
    return labels() == Labels::two_classes || labels() == Labels::classes;
  }

  // Returns the loss, and writes the slopes.
  virtual double derive(In scores, double target, Out slopes) const = 0;
  // Writes the slopes alone. Override it if that is cheaper.
  virtual void slope(In scores, double target, Out slopes) const { derive(scores, target, slopes); }
  // The convex conjugate, for slopes that the loss can have.
  virtual double conjugate(In slopes, double target) const = 0;
  virtual bool can_have(In slopes, double target) const = 0;

  // An upper bound on the second derivative, which may be infinite.
  virtual double max_curvature() const = 0;
  // The same, between the points that have these slopes. A tight one makes training faster.
  virtual double curvature(In /*from*/, In /*to*/, double /*target*/) const {
    return max_curvature();
  }
};

// The loss's second derivative in the score of output k, for a row with these slopes.
inline double curvature_at(const Loss& loss, Loss::In slopes, double target, std::size_t k) {
  if (slopes.size() == 1) return loss.curvature(slopes, slopes, target);
  if (loss.labels() == Labels::each_class) {
    return loss.curvature(slopes.subspan(k, 1), slopes.subspan(k, 1), target);
  }
  return std::abs(slopes[k]) * (1 - std::abs(slopes[k]));
}

// The one object of a loss's type. Each file of losses/ instantiates it for its own.
template <class Type>
const Loss& loss_instance();

std::vector<const Loss*> all_losses();
// Throws an InputError if there is none of this name.
const Loss& loss_named(std::string_view name);

// The loss itself, except that softmax over two classes has one output, and is then logistic.
const Loss& loss_with_outputs(const Loss& loss, int outputs);

}  // namespace dist::learn
