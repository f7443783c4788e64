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
#include <cstdlib>
#include <vector>

#include "learn/kernels.hpp"
#include "learn/optimizer.hpp"

namespace dist::learn {
namespace {

double knob(const char* name, double value) { return getenv(name) ? atof(getenv(name)) : value; }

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
  double theta = knob("THETA", 1e-2) * problem.max_curvature();
  while (stiffness(theta) > knob("STIFF", 2)) theta *= 1.25;
  return theta;
}

class Sdca final : public Optimizer {
 public:
  Sdca(const Setting& setting, bool warm)
      : setting_(setting),
        problem_(setting.problem),
        outputs_(problem_.outputs),
        warm_(warm),
        damping_(knob("SIGMA", setting.concurrent_updates)),
        theta_(choose_theta(problem_, damping_)) {
    slopes_.assign(setting.examples.size() * outputs_, 0.0);
    gradient_.assign(problem_.weights(), 0.0);
    cells_.resize(problem_.keys() * (outputs_ + 1));
    for (std::int64_t key = 0; key < problem_.keys(); ++key) {
      cells_[key * (outputs_ + 1)] = static_cast<float>(1 / curvature(key));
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
          *first++ = cell[1 + k] = cell[0] * (key == intercept_key ? z : shrink(z, l1));
        }
      }
      ascend(loss, batch.rows);
      const auto damping = static_cast<float>(damping_);
      first = update.data();
      for (const Key key : batch.keys) {
        const float* cell = &cells_[key * (outputs + 1)];
        for (std::size_t k = 0; k < outputs; ++k, ++first) {
          *first = (cell[1 + k] - *first) / (cell[0] * damping);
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
      assess(problem_, examples, weights, gradient_, setting_.sum);
    }
    anchor_.resize(weights.size());
    for_each_weight([&](std::int64_t key, std::size_t at) {
      anchor_[at] = static_cast<float>(rho(key) * weights[at]);
      table[at] = static_cast<float>(anchor_[at] - gradient_[at]);
    });
  }

  Assessment end_round(std::span<float> table, std::span<double> weights) override {
    for_each_weight([&](std::int64_t key, std::size_t at) {
      weights[at] = shrink<double>(table[at], problem_.penalty_of(key).l1) / curvature(key);
      gradient_[at] = double{anchor_[at]} - table[at];
      anchor_[at] = static_cast<float>(rho(key) * weights[at]);
      table[at] = static_cast<float>(anchor_[at] - gradient_[at]);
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

  // The local weights move `damping` times as far as the update will move the table, as if every
  // concurrent update were like this one. The sum of them all then cannot overshoot.
  template <class LossType>
  void ascend(LossType loss, std::span<const Row> rows) {
    const std::size_t outputs = loss.outputs();
    const Examples& examples = setting_.examples;
    const double reach = damping_ / static_cast<double>(problem_.rows);
    float* const cells = cells_.data();
    std::vector<double> scores(outputs);
    std::vector<double> wanted(outputs);
    std::vector<float> moves(outputs);

    examples.for_each_row(rows, [&](Row i) {
      const auto row = examples.row(i);
      double* slopes = &slopes_[i * outputs];
      __builtin_prefetch(slopes);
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
      const double step = 1 / (1 + reach * response * loss.curvature(slopes, wanted.data(), target));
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
    });
  }

  Setting setting_;
  const Problem& problem_;
  std::size_t outputs_;
  bool warm_;
  double damping_;
  double theta_;
  Buffer<double> slopes_;    // rows x outputs
  Buffer<double> gradient_;  // G
  Buffer<float> anchor_;     // rho * centre
  Buffer<float> cells_;      // for each key, side by side: 1 / (l2 + rho) and the local weights
};

}  // namespace

std::unique_ptr<Optimizer> make_sdca(const Setting& setting, bool warm) {
  return std::make_unique<Sdca>(setting, warm);
}

}  // namespace dist::learn
