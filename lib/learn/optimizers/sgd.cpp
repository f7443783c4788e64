// The classic division of labour: a worker sends the mean gradient of its batch, and the server
// takes a step against it.

#include <vector>

#include "learn/objectives/kernels.hpp"
#include "learn/optimizers/optimizer.hpp"

namespace dist::learn {
namespace {

constexpr double default_adagrad_rate = 0.5;

// The table has the weights of a feature, and then whatever the rule keeps for them.
class GradientMethod : public Optimizer {
 public:
  GradientMethod(const Setting& setting, Objective& objective, Overlap overlap)
      : setting_(setting),
        outputs_(setting.problem.outputs),
        objective_(objective),
        slot_multiples_(std::move(overlap.batches_touching)),
        key_multiples_(setting.problem.keys) {
    for (float& multiple : slot_multiples_)
      multiple = static_cast<float>(overlap.batches / multiple);
    if (setting.problem.has_intercept()) slot_multiples_[0] = 0;
    setting.ranks.fetch(slot_multiples_.data(), 1, key_multiples_.data(), 1);
  }

  void compute(const Batch& batch, std::span<const float> copy, std::span<float> update) override {
    const Examples& examples = setting_.examples;
    const std::size_t stride = width();
    double* const cells = objective_.cells().data();
    with_outputs(outputs_, [&](auto outputs) {
      for (const Key key : batch.keys) {
        double* const sums = std::copy_n(&copy[key * stride], +outputs, cells + 2 * outputs * key);
        std::fill_n(sums, +outputs, 0.0);
      }
      std::vector<double> scores(outputs);
      std::vector<double> slopes(outputs);
      examples.for_each_row(batch.rows, [&](Row i, Row next) {
        const auto rounded = [row = examples.row(i)](std::size_t k) {
          return double{row[k].value};
        };
        score_row(examples.row(i), rounded, entries_ahead(examples, i, next), cells, outputs,
                  scores.data());
        setting_.problem.loss->slope(scores, examples.targets[i], slopes);
        for (double& slope : slopes) slope *= examples.weight(i);
        add_row(examples.row(i), rounded, slopes.data(), outputs, cells);
      });
      const auto rows = static_cast<double>(batch.rows.size());
      float* mean = update.data();
      for (const Key key : batch.keys) {
        for (std::size_t k = 0; k < outputs; ++k) {
          *mean++ = static_cast<float>(cells[2 * outputs * key + outputs + k] / rows);
        }
      }
    });
  }

  void start(std::span<const double> weights, std::span<float> shard) override {
    std::ranges::fill(shard, 0.0F);
    for (std::size_t at = 0; at < weights.size(); ++at) {
      shard[place_of(at)] = static_cast<float>(weights[at]);
    }
  }

  Assessment end_round(std::span<float> shard, std::span<double> weights) override {
    for (std::size_t at = 0; at < weights.size(); ++at) weights[at] = shard[place_of(at)];
    return objective_.assess(weights);
  }

 protected:
  // A feature is penalised only when a batch touches it, so the penalty is multiplied by the
  // inverse of how often that happens.
  Penalty penalty_of(Side side, Key place) const {
    const double multiple = (side == Side::server ? slot_multiples_ : key_multiples_)[place];
    return {setting_.problem.penalty.l2 * multiple, setting_.problem.penalty.l1 * multiple};
  }

  static float descend(double weight, double slope, double rate, Penalty penalty) {
    // The decay stops at zero, which the large penalty of a rare feature could overshoot.
    const double decayed = weight * std::max(1 - rate * penalty.l2, 0.0);
    return static_cast<float>(shrink(decayed - rate * slope, rate * penalty.l1));
  }

  Setting setting_;
  std::size_t outputs_;

 private:
  std::size_t place_of(std::size_t at) const { return at / outputs_ * width() + at % outputs_; }

  Objective& objective_;
  Buffer<float> slot_multiples_;
  Buffer<float> key_multiples_;
};

class Sgd final : public GradientMethod {
 public:
  Sgd(const Setting& setting, Objective& objective, Overlap overlap, double rate)
      : GradientMethod(setting, objective, std::move(overlap)), rate_(rate) {}

  int width() const override { return static_cast<int>(outputs_); }

  void apply(Side side, std::span<const Key> places, std::span<const float> update,
             std::span<float> table) const override {
    const float* slope = update.data();
    for (const Key place : places) {
      const Penalty penalty = penalty_of(side, place);
      for (float& weight : table.subspan(place * outputs_, outputs_)) {
        weight = descend(weight, *slope++, rate_, penalty);
      }
    }
  }

 private:
  double rate_;
};

// Each weight's rate is divided by the root of the sum of its squared gradients (Duchi et al.,
// 2011).
class Adagrad final : public GradientMethod {
 public:
  Adagrad(const Setting& setting, Objective& objective, Overlap overlap, double rate)
      : GradientMethod(setting, objective, std::move(overlap)), rate_(rate) {}

  int width() const override { return 2 * static_cast<int>(outputs_); }

  void apply(Side side, std::span<const Key> places, std::span<const float> update,
             std::span<float> table) const override {
    const float* slope = update.data();
    for (const Key place : places) {
      const Penalty penalty = penalty_of(side, place);
      float* weights = &table[2 * outputs_ * place];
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

// A step of 1 / the Hessian's largest eigenvalue cannot diverge, and its trace is a bound on that.
double safe_rate(const Setting& setting, int concurrent_updates) {
  const Problem& problem = setting.problem;
  double trace = 0;
  for (const Moments& column : problem.moments) trace += column.mean_square;
  trace = problem.curvature * setting.ranks.total(trace);
  return 1 / ((trace + problem.penalty.l2) * concurrent_updates);
}

}  // namespace

std::unique_ptr<Optimizer> make_sgd(const Setting& setting, Objective& objective, Overlap overlap,
                                    std::optional<double> learning_rate) {
  const double rate = learning_rate.value_or(safe_rate(setting, overlap.concurrent_updates));
  return std::make_unique<Sgd>(setting, objective, std::move(overlap), rate);
}

std::unique_ptr<Optimizer> make_adagrad(const Setting& setting, Objective& objective,
                                        Overlap overlap, std::optional<double> learning_rate) {
  return std::make_unique<Adagrad>(setting, objective, std::move(overlap),
                                   learning_rate.value_or(default_adagrad_rate));
}

}  // namespace dist::learn
