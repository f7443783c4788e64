// The classic division of labour: a worker sends the mean gradient of its batch, and the server
// takes a step against it.

#include <vector>

#include "learn/kernels.hpp"
#include "learn/optimizer.hpp"

namespace dist::learn {
namespace {

// The table has the weights of a key, and then whatever the rule keeps for them.
class GradientMethod : public Optimizer {
 public:
  GradientMethod(const Setting& setting, BatchShares shares)
      : setting_(setting),
        outputs_(setting.problem.outputs),
        shares_(std::move(shares)),
        weights_(setting.problem.weights()),
        gradient_(setting.problem.weights()) {}

  void compute(const Batch& batch, std::span<const float> table, std::span<float> update) override {
    const Examples& examples = setting_.examples;
    const std::size_t stride = width();
    with_loss(setting_.problem.loss, setting_.problem.outputs, [&](auto loss) {
      const std::size_t outputs = loss.outputs();
      for (const Key key : batch.keys) {
        std::copy_n(&table[key * stride], outputs, &weights_[key * outputs]);
        std::fill_n(&gradient_[key * outputs], outputs, 0.0);
      }
      std::vector<double> scores(outputs);
      std::vector<double> slopes(outputs);
      examples.for_each_row(batch.rows, [&](Row i) {
        score_row(examples.row(i), weights_.data(), outputs, scores.data());
        loss.slope(scores.data(), examples.targets[i], slopes.data());
        add_row(examples.row(i), slopes.data(), outputs, gradient_.data());
      });
      const auto rows = static_cast<double>(batch.rows.size());
      float* mean = update.data();
      for (const Key key : batch.keys) {
        for (std::size_t k = 0; k < outputs; ++k) {
          *mean++ = static_cast<float>(gradient_[key * outputs + k] / rows);
        }
      }
    });
  }

  void start(std::span<const double> weights, std::span<float> table) override {
    std::ranges::fill(table, 0.0F);
    for (std::size_t at = 0; at < weights.size(); ++at) {
      table[place_of(at)] = static_cast<float>(weights[at]);
    }
  }

  Assessment end_round(std::span<float> table, std::span<double> weights) override {
    for (std::size_t at = 0; at < weights.size(); ++at) weights[at] = table[place_of(at)];
    return assess(setting_.problem, setting_.examples, weights, gradient_, setting_.sum);
  }

 protected:
  // A key is penalised only when a batch touches it, and so the more, the rarer that is.
  Penalty penalty_of(Key key) const {
    const Penalty penalty = setting_.problem.penalty_of(key);
    return {penalty.l2 / shares_[key], penalty.l1 / shares_[key]};
  }

  static float descend(double weight, double slope, double rate, Penalty penalty) {
    // The decay stops at zero, which the large penalty of a rare key could overshoot.
    const double decayed = weight * std::max(1 - rate * penalty.l2, 0.0);
    return static_cast<float>(shrink(decayed - rate * slope, rate * penalty.l1));
  }

  Setting setting_;
  std::size_t outputs_;

 private:
  std::size_t place_of(std::size_t at) const { return at / outputs_ * width() + at % outputs_; }

  BatchShares shares_;
  Buffer<float> weights_;
  Buffer<double> gradient_;
};

class Sgd final : public GradientMethod {
 public:
  Sgd(const Setting& setting, BatchShares shares, std::optional<double> learning_rate)
      : GradientMethod(setting, std::move(shares)),
        rate_(learning_rate.value_or(safe_rate(setting))) {}

  int width() const override { return static_cast<int>(outputs_); }

  void apply(std::span<const Key> keys, std::span<const float> update,
             std::span<float> table) const override {
    const float* slope = update.data();
    for (const Key key : keys) {
      const Penalty penalty = penalty_of(key);
      for (float& weight : table.subspan(key * outputs_, outputs_)) {
        weight = descend(weight, *slope++, rate_, penalty);
      }
    }
  }

 private:
  // The trace of the Hessian bounds its largest eigenvalue.
  static double safe_rate(const Setting& setting) {
    const Problem& problem = setting.problem;
    double trace = 0;
    for (const Moments& column : problem.moments) trace += column.mean_square;
    return 1 /
           ((problem.max_curvature() * trace + problem.penalty.l2) * setting.concurrent_updates);
  }

  double rate_;
};

// Each weight's rate is divided by the root of the sum of its squared gradients.
class Adagrad final : public GradientMethod {
 public:
  Adagrad(const Setting& setting, BatchShares shares, std::optional<double> learning_rate)
      : GradientMethod(setting, std::move(shares)), rate_(learning_rate.value_or(0.5)) {}

  int width() const override { return 2 * static_cast<int>(outputs_); }

  void apply(std::span<const Key> keys, std::span<const float> update,
             std::span<float> table) const override {
    const float* slope = update.data();
    for (const Key key : keys) {
      const Penalty penalty = penalty_of(key);
      float* weights = &table[2 * outputs_ * key];
      float* squares = weights + outputs_;
      for (std::size_t k = 0; k < outputs_; ++k, ++slope) {
        squares[k] += *slope * *slope;
        if (squares[k] == 0) continue;
        weights[k] = descend(weights[k], *slope, rate_ / std::sqrt(squares[k]), penalty);
      }
    }
  }

 private:
  double rate_;
};

}  // namespace

std::unique_ptr<Optimizer> make_sgd(const Setting& setting, BatchShares shares,
                                    std::optional<double> learning_rate) {
  return std::make_unique<Sgd>(setting, std::move(shares), learning_rate);
}

std::unique_ptr<Optimizer> make_adagrad(const Setting& setting, BatchShares shares,
                                        std::optional<double> learning_rate) {
  return std::make_unique<Adagrad>(setting, std::move(shares), learning_rate);
}

}  // namespace dist::learn
