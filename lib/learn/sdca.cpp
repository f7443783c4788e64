// Proximal stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, 2014), with the local
// subproblems of CoCoA+ (Ma et al., 2015).
//
// Each row keeps a slope s, an estimate of the loss's gradient at its scores. With G the mean over
// rows of x * s, the weights that go with the slopes are
//     w = shrink(z, l1) / (l2 + rho),   z = rho * centre - G.
// The table holds z, to which updates add in any order. rho ties each weight to its value at the
// start of the round. That gives a step to weights without l2, such as the intercept, and shortens
// the steps of large or frequent columns; it vanishes from the answer as the weights settle.

#include <array>
#include <vector>

#include "learn/kernels.hpp"
#include "learn/optimizer.hpp"

namespace dist::learn {
namespace {

// rho is theta times the column's mean square. This is the least theta at which a typical row,
// when it is visited, can move its own slope most of the way to where it should be.
double choose_theta(const Problem& problem, double damping) {
  struct Group {
    double columns = 0;
    double total = 0;
  };
  std::array<Group, 256> by_exponent{};
  for (const Moments& column : problem.moments) {
    if (column.mean_square == 0) continue;
    Group& group = by_exponent[std::clamp(std::ilogb(column.mean_square) + 128, 0, 255)];
    group.columns += 1;
    group.total += column.mean_square;
  }
  const auto stiffness = [&](double theta) {
    double sum = 0;
    for (const auto [columns, total] : by_exponent) {
      if (columns > 0) sum += total / (problem.penalty.l2 + theta * total / columns);
    }
    return sum * damping * problem.max_curvature() / static_cast<double>(problem.rows);
  };
  double theta = 0.04 * problem.max_curvature();
  while (stiffness(theta) > 3) theta *= 1.25;
  return theta;
}

class Sdca final : public Optimizer {
 public:
  Sdca(const Setting& setting, BatchShares shares, bool warm)
      : setting_(setting),
        problem_(setting.problem),
        outputs_(problem_.outputs),
        warm_(warm),
        theta_(choose_theta(problem_, setting.concurrent_updates)),
        scales_(std::move(shares)),
        cells_(problem_.keys() * (outputs_ + 1)) {
    slopes_.assign(setting.examples.size() * outputs_, 0.0);
    gradient_.assign(problem_.weights(), 0.0F);
    for (std::int64_t key = 0; key < problem_.keys(); ++key) {
      // The local weights move as if every concurrent update that touches the key were like this
      // one. The sum of them all then cannot overshoot.
      const double damping = 1 + (setting.concurrent_updates - 1.0) * scales_[key];
      cells_[key * (outputs_ + 1)] = static_cast<float>(damping / curvature(key));
      scales_[key] = static_cast<float>(1 / curvature(key));
    }
  }

  int width() const override { return problem_.outputs; }

  void compute(const Batch& batch, std::span<const float> table, std::span<float> update) override {
    with_loss(problem_.loss, problem_.outputs, [&](auto loss) {
      const std::size_t outputs = loss.outputs();
      const auto l1 = static_cast<float>(problem_.penalty.l1);
      float* first = update.data();  // holds the first weights until it gets the update
      for (const Key key : batch.keys) {
        float* cell = &cells_[key * (outputs + 1)];
        for (std::size_t k = 0; k < outputs; ++k) {
          const float z = table[key * outputs + k];
          *first++ = cell[1 + k] = scales_[key] * (key == intercept_key ? z : shrink(z, l1));
        }
      }
      ascend(loss, batch.rows);
      first = update.data();
      for (const Key key : batch.keys) {
        const float* cell = &cells_[key * (outputs + 1)];
        for (std::size_t k = 0; k < outputs; ++k, ++first) {
          *first = (cell[1 + k] - *first) / cell[0];
        }
      }
    });
  }

  void apply(std::span<const Key> keys, std::span<const float> update,
             std::span<float> table) const override {
    if (outputs_ == 1) {
      for (std::size_t i = 0; i < keys.size(); ++i) table[keys[i]] += update[i];
      return;
    }
    for (std::size_t i = 0; i < keys.size(); ++i) {
      for (std::size_t k = 0; k < outputs_; ++k) {
        table[keys[i] * outputs_ + k] += update[i * outputs_ + k];
      }
    }
  }

  void start(std::span<const double> weights, std::span<float> table) override {
    if (warm_) {
      const Examples& examples = setting_.examples;
      with_loss(problem_.loss, problem_.outputs, [&](auto loss) {
        std::vector<double> scores(outputs_);
        for (std::int64_t i = 0; i < examples.size(); ++i) {
          score_row(examples.row(i), weights.data(), outputs_, scores.data());
          loss.slope(scores.data(), examples.targets[i], &slopes_[i * outputs_]);
        }
      });
      Weights gradient(weights.size());
      assess(problem_, examples, weights, gradient, setting_.sum);
      std::ranges::copy(gradient, gradient_.begin());
    }
    anchor_.resize(weights.size());
    for_each_weight([&](std::int64_t key, std::size_t at) {
      anchor_[at] = static_cast<float>(rho(key) * weights[at]);
      table[at] = anchor_[at] - gradient_[at];
    });
  }

  Assessment end_round(std::span<float> table, std::span<double> weights) override {
    for_each_weight([&](std::int64_t key, std::size_t at) {
      weights[at] = shrink<double>(table[at], problem_.penalty_of(key).l1) / curvature(key);
      gradient_[at] = anchor_[at] - table[at];
      anchor_[at] = static_cast<float>(rho(key) * weights[at]);
      table[at] = anchor_[at] - gradient_[at];
    });
    Assessment found =
        assess_with_duals(problem_, setting_.examples, weights, slopes_, gradient_, setting_.sum);
    // The table is in single precision, and drifts from the slopes by about this much.
    found.gap = std::max(found.gap, 1e-8 * found.objective);
    return found;
  }

 private:
  double rho(std::int64_t key) const { return theta_ * problem_.moments[key].mean_square; }
  double curvature(std::int64_t key) const {
    return std::max(problem_.penalty_of(key).l2 + rho(key), 1e-30);
  }

  template <class Visit>
  void for_each_weight(Visit visit) const {
    for (std::int64_t key = 0; key < problem_.keys(); ++key) {
      for (std::size_t k = 0; k < outputs_; ++k) visit(key, key * outputs_ + k);
    }
  }

  template <class LossType>
  void ascend(LossType loss, std::span<const Row> rows) {
    const std::size_t outputs = loss.outputs();
    const Examples& examples = setting_.examples;
    const double reach = 1 / static_cast<double>(problem_.rows);
    float* const cells = cells_.data();
    std::vector<double> scores(outputs);
    std::vector<double> wanted(outputs);
    std::vector<float> moves(outputs);

    const auto visit = [&](Row i) {
      const auto row = examples.row(i);
      double* slopes = &slopes_[i * outputs];
      float response = cells[0];  // of the row's scores to its own slopes
      float first_score = cells[1];
      for (std::size_t k = 1; k < outputs; ++k) scores[k] = cells[1 + k];
      for (const auto [key, value] : row) {
        const float* cell = cells + key * (outputs + 1);
        response += cell[0] * value * value;
        first_score += cell[1] * value;
        for (std::size_t k = 1; k < outputs; ++k) scores[k] += cell[1 + k] * value;
      }
      scores[0] = first_score;

      // A Newton step on the dual with a bound for the curvature, so the dual never falls.
      const double target = examples.targets[i];
      loss.slope(scores.data(), target, wanted.data());
      const double step =
          1 / (1 + reach * response * loss.curvature(slopes, wanted.data(), target));
      for (std::size_t k = 0; k < outputs; ++k) {
        const double change = step * (wanted[k] - slopes[k]);
        slopes[k] += change;
        moves[k] = static_cast<float>(reach * change);
        cells[1 + k] -= cells[0] * moves[k];
      }
      const float first_move = moves[0];
      for (const auto [key, value] : row) {
        float* cell = cells + key * (outputs + 1);
        const float gain = cell[0] * value;
        cell[1] -= gain * first_move;
        for (std::size_t k = 1; k < outputs; ++k) cell[1 + k] -= gain * moves[k];
      }
    };
    examples.for_each_row(rows, visit, [&](Row next) {
      __builtin_prefetch(&slopes_[next * outputs]);
      prefetch_row(examples.row(next), cells, outputs + 1);
    });
  }

  Setting setting_;
  const Problem& problem_;
  std::size_t outputs_;
  bool warm_;
  double theta_;
  Buffer<float> scales_;  // 1 / (l2 + rho)
  Buffer<float> cells_;  // for each key, side by side: the scale times the damping, and the weights
  Buffer<double> slopes_;   // rows x outputs
  Buffer<float> gradient_;  // G
  Buffer<float> anchor_;    // rho * centre
};

}  // namespace

std::unique_ptr<Optimizer> make_sdca(const Setting& setting, BatchShares shares, bool warm) {
  return std::make_unique<Sdca>(setting, std::move(shares), warm);
}

}  // namespace dist::learn
