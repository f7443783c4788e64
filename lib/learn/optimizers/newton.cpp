// Forming the Hessian squares the condition number, so its factor cannot resolve a difference
// between columns below about 1e-6 of their size. Here it only preconditions conjugate gradients,
// whose products go through the rows and resolve about 1e-12.

#include "learn/optimizers/newton.hpp"

#include <numeric>

#include "learn/objectives/hessian.hpp"
#include "learn/objectives/kernels.hpp"

namespace dist::learn {
namespace {

constexpr int most_products = 10;
// Each weight gets this share of its column's curvature on top. Exactly collinear columns would
// otherwise take huge steps along the rounding error of the gradient.
constexpr double least_curvature = 1e-22;
// They end when the factor promises less than this share of the objective.
constexpr double negligible_promise = 1e-17;
// A proof divides the residual by a penalty, and not by the curvature. So what is left of it along
// columns of a large scale, where the factor is accurate, is removed by this many plain steps.
constexpr int polishing_steps = 2;

// Sets `changes` to the loss's Hessian, at a row with these slopes, times `scores`.
void change_slopes(const Loss& loss, Loss::In slopes, double target, Loss::In scores,
                   Loss::Out changes) {
  if (loss.labels() != Labels::classes) {
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      changes[k] = curvature_at(loss, slopes, target, k) * scores[k];
    }
    return;
  }
  // Relative to the right class, so that a probability near 1 is never multiplied.
  const auto right = static_cast<std::size_t>(target);
  double mean = 0;
  for (std::size_t k = 0; k < slopes.size(); ++k) mean += slopes[k] * (scores[k] - scores[right]);
  for (std::size_t k = 0; k < slopes.size(); ++k) {
    changes[k] = (slopes[k] + (k == right ? 1 : 0)) * (scores[k] - scores[right] - mean);
  }
}

class NewtonSystem {
 public:
  NewtonSystem(const Setting& setting, Objective& objective, std::span<const double> weights)
      : setting_(setting),
        problem_(setting.problem),
        objective_(objective),
        start_(objective.assess(weights)),
        residual_(objective.gradient().begin(), objective.gradient().end()),
        is_pinned_(residual_.size(), 1.0),
        changes_(objective.slopes().size()) {
    balance_classes(residual_);
    for (const std::int64_t slot : problem_.block.slots) {
      const auto [l2, l1] = problem_.penalty_of(slot);
      for (auto i = slot * problem_.outputs; i < (slot + 1) * problem_.outputs; ++i) {
        const double slope = residual_[i] + l2 * weights[i];
        residual_[i] =
            -(weights[i] == 0 ? shrink(slope, l1) : slope + std::copysign(l1, weights[i]));
        is_pinned_[i] = l1 > 0 && weights[i] == 0 && residual_[i] == 0 ? 1 : 0;
      }
    }
    for (std::size_t i = 0; i < residual_.size(); ++i) residual_[i] *= 1 - is_pinned_[i];
  }

  NewtonStep solve() {
    const std::span<const double> slopes = objective_.slopes();
    const Hessian hessian(setting_, slopes, is_pinned_);
    NewtonStep step{.move = Buffer<double>(residual_.size(), 0.0),
                    .duals = {slopes.begin(), slopes.end()}};
    Buffer<double> direction(residual_.size(), 0.0);
    const auto take = [&](double length, const Buffer<double>& product) {
      add_multiple(step.move, length, direction);
      add_multiple(step.duals, length, changes_);
      add_multiple(residual_, -length, product);
    };
    double promise = 0;
    for (int products = 0; products < most_products; ++products) {
      Buffer<double> guess = residual_;
      hessian.solve(guess);
      const double before = std::exchange(promise, dot(residual_, guess));
      if (!(promise > negligible_promise * start_.objective)) break;
      if (products > 0) add_multiple(guess, promise / before, direction);
      direction = std::move(guess);

      const auto [product, curvature] = multiply(direction);
      if (!(curvature > 0)) break;
      const double length = promise / curvature;
      take(length, product);
      step.decrement += length * promise;
    }
    for (int steps = 0; steps < polishing_steps && problem_.penalty.allows_proof(); ++steps) {
      hessian.solve(direction = residual_);
      take(1, multiply(direction).vector);
    }
    const std::size_t outputs = problem_.outputs;
    for (std::int64_t i = 0; i < setting_.examples.size(); ++i) {
      const auto own = std::span(step.duals).subspan(i * outputs, outputs);
      if (problem_.loss->can_have(own, setting_.examples.targets[i])) continue;
      std::copy_n(&slopes[i * outputs], outputs, own.begin());
    }
    return step;
  }

 private:
  static void add_multiple(Buffer<double>& to, double factor, const Buffer<double>& vector) {
    for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * vector[i];
  }
  double dot(const Buffer<double>& a, const Buffer<double>& b) const {
    return setting_.ranks.total(std::inner_product(a.begin(), a.end(), b.begin(), 0.0));
  }

  // Softmax's slopes add up to 0 over the classes, so what is left of that sum is rounding.
  void balance_classes(Buffer<double>& gradient) const {
    if (problem_.loss->labels() != Labels::classes) return;
    for (std::int64_t slot = 0; slot < problem_.slots(); ++slot) {
      const auto own = std::span(gradient).subspan(slot * problem_.outputs, problem_.outputs);
      const double mean = std::reduce(own.begin(), own.end()) / problem_.outputs;
      for (double& slope : own) slope -= mean;
    }
  }

  struct Product {
    Buffer<double> vector;
    double curvature;  // direction . vector, as a sum of terms that do not cancel
  };

  // The Hessian times `direction`, in one pass. Sets changes_.
  Product multiply(const Buffer<double>& direction) {
    const Examples& examples = setting_.examples;
    const int outputs = problem_.outputs;
    Buffer<double> weights = direction;
    shift_intercept(setting_, weights, -1);
    const std::span<double> cells = objective_.cells();
    std::ranges::fill(cells, 0.0);
    setting_.ranks.fetch(weights.data(), outputs, cells.data(), 2 * outputs);

    double curvature = 0;
    std::vector<double> scores(outputs);
    std::vector<double> parts(outputs);
    for (std::int64_t i = 0; i < examples.size(); ++i) {
      const auto row = examples.row(i);
      const auto values = [&](std::size_t k) { return examples.value(examples.starts[i] + k); };
      score_row(row, values, row.data(), cells.data(), outputs, scores.data());
      const auto changes = std::span(changes_).subspan(i * outputs, outputs);
      change_slopes(*problem_.loss, objective_.slopes().subspan(i * outputs, outputs),
                    examples.targets[i], scores, changes);
      for (int k = 0; k < outputs; ++k) {
        parts[k] = changes[k] * examples.weight(i) / static_cast<double>(problem_.rows);
        curvature += parts[k] * scores[k];
      }
      add_row(row, values, parts.data(), outputs, cells.data());
    }
    std::copy_n(&cells[outputs], outputs, parts.begin());
    setting_.ranks.sum(parts);  // now the intercept's
    Buffer<double> product(direction.size());
    setting_.ranks.accumulate(cells.data() + outputs, 2 * outputs, product.data(), outputs);
    for (auto i = problem_.first_penalized() * outputs; i < problem_.weights(); ++i) {
      product[i] -= problem_.moments[i / outputs].mean * parts[i % outputs];
    }
    balance_classes(product);

    for (std::int64_t i = 0; i < problem_.weights(); ++i) {
      const double diagonal = problem_.penalty_of(i / outputs).l2 +
                              least_curvature * problem_.moments[i / outputs].mean_square *
                                  start_.curvature[i % outputs];
      product[i] = is_pinned_[i] != 0 ? 0 : product[i] + diagonal * direction[i];
      curvature += diagonal * direction[i] * direction[i];
    }
    return {std::move(product), setting_.ranks.total(curvature)};
  }

  Setting setting_;
  const Problem& problem_;
  Objective& objective_;
  Assessment start_;
  Buffer<double> residual_;
  std::vector<double> is_pinned_;
  Buffer<double> changes_;  // of the rows' slopes, along the last direction
};

}  // namespace

std::optional<NewtonStep> newton_step(const Setting& setting, Objective& objective,
                                      std::span<const double> weights) {
  if (setting.problem.block.size == 0) return std::nullopt;
  return NewtonSystem(setting, objective, weights).solve();
}

}  // namespace dist::learn
