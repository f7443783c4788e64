// Proximal stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, 2014), with the local
// subproblems of CoCoA+ (Ma et al., 2015).
//
// Each row keeps a dual variable s, an estimate of the loss's slope at its scores. With G the mean
// over rows of x * s, the weights that go with these are
//     w = shrink(z, l1) / (l2 + rho),   z = rho * centre - G.
// The table holds z, to which updates add in any order. rho is a proximal term that ties each
// weight to `centre`. That gives a step to weights without l2, such as the intercept, and shortens
// the steps of large or frequent columns. After each round the centre moves to the new weights, so
// the term vanishes from the answer as they settle. Once accelerated, as in that paper's second
// method, it moves on by a share of their last move.

#include <array>
#include <vector>

#include "learn/objectives/kernels.hpp"
#include "learn/optimizers/optimizer.hpp"

namespace dist::learn {
namespace {

// These constants were chosen by trial on text, census and image data.
// The least theta, as a share of the loss's largest curvature, and the steps in which it grows.
constexpr double least_theta = 0.04;
constexpr double theta_growth = 1.25;
// How much stiffer a row's coupling to other rows may be than what belongs to that row alone.
constexpr double most_coupling = 3;
// A row takes another Newton step while the last one went less than this share of the way.
constexpr double short_step = 0.5;
constexpr int most_steps_of_a_row = 4;
// Each row shows its term of the gap just before its step. While the sum of these falls fast, by
// this factor a round, the gap at the end of a round is seldom below the sum over gap_lag.
constexpr double least_fast_fall = 2;
constexpr double gap_lag = 3;

// A worker's copy moves as if every concurrent update that touches the feature were like its own,
// so that their sum cannot overshoot. This is how many such updates it expects.
double damping_of(const Overlap& overlap, std::int64_t slot) {
  const double others = (overlap.batches_touching[slot] - 1) / std::max(overlap.batches - 1, 1.0);
  return 1 + (overlap.concurrent_updates - 1) * others;
}

// rho is theta times the column's mean square. Coordinate ascent is slow if a row's scores depend
// far more on the dual variables of other rows than on its own, so this is the least theta that
// prevents that for a typical row. A feature of c rows counts as the row's own by 1 / c^2: if most
// features are that rare, the dual problem is nearly diagonal and needs no proximal term.
double choose_theta(const Setting& setting, const Overlap& overlap) {
  const Problem& problem = setting.problem;
  enum Sum { columns, squares, own, coupled, sums };
  constexpr int exponents = 256;
  std::vector<double> groups(exponents * sums);  // of columns of about the same size
  for (std::int64_t slot = 0; slot < problem.slots(); ++slot) {
    const double square = problem.moments[slot].mean_square;
    if (square == 0) continue;
    const double rows = problem.rows_touched[slot];
    const double own_part = square / (rows * rows);
    double* group = &groups[std::clamp(std::ilogb(square) + 128, 0, exponents - 1) * sums];
    group[columns] += 1;
    group[squares] += square;
    group[own] += own_part;
    group[coupled] += (square - own_part) * damping_of(overlap, slot);
  }
  setting.ranks.sum(groups);

  const double curvature = problem.curvature;
  const auto stiffness = [&](double theta, Sum part) {
    double sum = 0;
    for (const double* group = groups.data(); group != &groups.back() + 1; group += sums) {
      if (group[columns] == 0) continue;
      sum += group[part] / (problem.penalty.l2 + theta * group[squares] / group[columns]);
    }
    return sum * curvature / static_cast<double>(problem.rows);
  };
  double theta = least_theta * curvature;
  while (stiffness(theta, coupled) > most_coupling * (1 + stiffness(theta, own))) {
    theta *= theta_growth;
  }
  return theta;
}

// Writes a row's scores, and returns how much they respond to a change of the row's part in G.
// Inlined beside the calls of the loss, its sums would be kept in memory and not in registers.
template <class Outputs>
[[gnu::noinline]] float read_row(std::span<const Entry> row, const Entry* ahead, const float* cells,
                                 Outputs outputs, double* __restrict scores) {
  // Two of each sum, because one would wait for each addition.
  std::array<float, 2> response{cells[0], 0};
  std::array<float, 2> first_score{cells[1], 0};
  for (std::size_t k = 1; k < outputs; ++k) scores[k] = cells[1 + k];
  const auto add = [&](std::size_t i, float& to_response, float& to_score) {
    __builtin_prefetch(cells + ahead[i].key * (outputs + 1));
    const float* cell = cells + row[i].key * (outputs + 1);
    const float value = row[i].value;
    to_response += cell[0] * value * value;
    to_score += cell[1] * value;
    for (std::size_t k = 1; k < outputs; ++k) scores[k] += cell[1 + k] * value;
  };
  std::size_t i = 0;
  for (; i + 1 < row.size(); i += 2) {
    add(i, response[0], first_score[0]);
    add(i + 1, response[1], first_score[1]);
  }
  if (i < row.size()) add(i, response[0], first_score[0]);
  scores[0] = first_score[0] + first_score[1];
  return response[0] + response[1];
}

class Sdca final : public Optimizer {
 public:
  Sdca(const Setting& setting, Objective& objective, Overlap overlap, bool warm)
      : setting_(setting),
        problem_(setting.problem),
        objective_(objective),
        outputs_(problem_.outputs),
        warm_(warm),
        theta_(choose_theta(setting, overlap)),
        scales_(problem_.keys),
        cells_(problem_.keys * (outputs_ + 1)),
        anchor_(problem_.weights()) {
    duals_.assign(setting.examples.size() * outputs_, 0.0);
    Buffer<float>& by_slot = overlap.batches_touching;
    for (std::int64_t slot = 0; slot < problem_.slots(); ++slot) {
      by_slot[slot] = static_cast<float>(damping_of(overlap, slot) / curvature(slot));
    }
    setting.ranks.fetch(by_slot.data(), 1, cells_.data(), problem_.outputs + 1);
    for (std::int64_t slot = 0; slot < problem_.slots(); ++slot) {
      by_slot[slot] = static_cast<float>(1 / curvature(slot));
    }
    setting.ranks.fetch(by_slot.data(), 1, scales_.data(), 1);
  }

  int width() const override { return problem_.outputs; }

  void compute(const Batch& batch, std::span<const float> copy, std::span<float> update) override {
    with_outputs(outputs_, [&](auto outputs) {
      const auto l1 = static_cast<float>(problem_.penalty.l1);
      float* first = update.data();  // holds the first weights until it gets the update
      for (const Key key : batch.keys) {
        float* cell = &cells_[key * (outputs + 1)];
        for (std::size_t k = 0; k < outputs; ++k) {
          const float z = copy[key * outputs + k];
          *first++ = cell[1 + k] = scales_[key] * (key == intercept_key ? z : shrink(z, l1));
        }
      }
      ascend(outputs, batch.rows);
      first = update.data();
      for (const Key key : batch.keys) {
        const float* cell = &cells_[key * (outputs + 1)];
        for (std::size_t k = 0; k < outputs; ++k, ++first) {
          *first = (cell[1 + k] - *first) / cell[0];
        }
      }
    });
  }

  void apply(Side /*side*/, std::span<const Key> places, std::span<const float> update,
             std::span<float> table) const override {
    with_outputs(outputs_, [&](auto outputs) {
      constexpr std::size_t ahead = 32;
      for (std::size_t i = 0; i < places.size(); ++i) {
        if (i + ahead < places.size()) __builtin_prefetch(&table[places[i + ahead] * outputs]);
        for (std::size_t k = 0; k < outputs; ++k) {
          table[places[i] * outputs + k] += update[i * outputs + k];
        }
      }
    });
  }

  void start(std::span<const double> weights, std::span<float> shard) override {
    for_each_weight([&](std::int64_t slot, std::size_t at) {
      shard[at] = anchor_[at] = static_cast<float>(rho(slot) * weights[at]);
    });
    if (!warm_) return;
    objective_.assess(weights);
    std::ranges::copy(objective_.slopes(), duals_.begin());
    // G is the gradient of the columns as they are, and not centred.
    const auto centred = objective_.gradient();
    std::vector<double> of_intercept(outputs_);
    if (problem_.has_intercept()) std::copy_n(centred.begin(), outputs_, of_intercept.begin());
    setting_.ranks.sum(of_intercept);
    for_each_weight([&](std::int64_t slot, std::size_t at) {
      const double mean = slot < problem_.first_penalized() ? 0 : problem_.moments[slot].mean;
      shard[at] -= static_cast<float>(centred[at] + mean * of_intercept[at % outputs_]);
    });
  }

  void accelerate() override { is_accelerated_ = true; }

  Assessment end_round(std::span<float> shard, std::span<double> weights) override {
    move_centre(shard, weights);
    // The table is in single precision and drifts from G, so the bound does not rely on it.
    return objective_.assess_with_duals(weights, duals_);
  }

  bool skip_assessment(std::span<float> shard, std::span<double> scratch,
                       double wanted_gap) override {
    const double met = setting_.ranks.total(std::exchange(gap_met_, 0));
    const bool is_fast = least_fast_fall * met <= std::exchange(gap_met_before_, met);
    if (warm_ || !is_fast || !std::isfinite(met) || met <= gap_lag * wanted_gap) return false;
    move_centre(shard, scratch);
    return true;
  }

 private:
  void move_centre(std::span<float> shard, std::span<double> weights) {
    for_each_weight([&](std::int64_t slot, std::size_t at) {
      weights[at] = shrink<double>(shard[at], problem_.penalty_of(slot).l1) / curvature(slot);
    });
    const double momentum = is_accelerated_ ? next_momentum(weights) : 0;
    for_each_weight([&](std::int64_t slot, std::size_t at) {
      const double ahead = momentum > 0 ? momentum * (weights[at] - previous_[at]) : 0;
      const auto anchor = static_cast<float>(rho(slot) * (weights[at] + ahead));
      shard[at] += anchor - std::exchange(anchor_[at], anchor);
    });
    if (is_accelerated_) previous_.assign(weights.begin(), weights.end());
  }

  double rho(std::int64_t slot) const { return theta_ * problem_.moments[slot].mean_square; }
  double curvature(std::int64_t slot) const {
    return std::max(problem_.penalty_of(slot).l2 + rho(slot), 1e-30);
  }

  // Nesterov's schedule. rho * (centre - w) is the gradient at w, and the schedule restarts when
  // the last move went uphill by that (O'Donoghue and Candes, 2015).
  double next_momentum(std::span<const double> weights) {
    if (previous_.empty()) previous_.assign(weights.begin(), weights.end());
    double uphill = 0;
    for_each_weight([&](std::int64_t slot, std::size_t at) {
      uphill += (anchor_[at] - rho(slot) * weights[at]) * (weights[at] - previous_[at]);
    });
    streak_ = setting_.ranks.total(uphill) > 0 ? 0 : streak_ + 1;
    return streak_ / (streak_ + 3);
  }

  template <class Visit>
  void for_each_weight(Visit visit) const {
    with_outputs(outputs_, [&](auto outputs) {
      for (std::int64_t slot = 0; slot < problem_.slots(); ++slot) {
        for (std::size_t k = 0; k < outputs; ++k) visit(slot, slot * outputs + k);
      }
    });
  }

  template <class Outputs>
  void ascend(Outputs outputs, std::span<const Row> rows) {
    const Examples& examples = setting_.examples;
    const Loss& loss = *problem_.loss;
    const double share = 1 / static_cast<double>(problem_.rows);
    float* const cells = cells_.data();
    std::vector<double> scores(outputs);
    std::vector<double> wanted(outputs);
    std::vector<float> moves(outputs);

    examples.for_each_row(rows, [&](Row i, Row next) {
      __builtin_prefetch(&duals_[next * outputs]);
      const auto row = examples.row(i);
      const float response =
          read_row(row, entries_ahead(examples, i, next), cells, outputs, scores.data());

      // Newton steps on the dual with a bound for the curvature, so that the dual never falls.
      const std::span<double> duals(&duals_[i * outputs], outputs);
      const double target = examples.targets[i];
      const double part = share * examples.weight(i);
      for (std::size_t k = 0; k < outputs; ++k) moves[k] = 0;
      double step = 0;
      for (int steps = 0; steps < most_steps_of_a_row && step < short_step; ++steps) {
        loss.slope(scores, target, wanted);
        const double bend = loss.curvature(duals, wanted, target);
        step = 1 / (1 + part * response * bend);
        for (std::size_t k = 0; k < outputs && steps == 0 && bend > 0; ++k) {
          gap_met_ += part * (wanted[k] - duals[k]) * (wanted[k] - duals[k]) / (2 * bend);
        }
        for (std::size_t k = 0; k < outputs; ++k) {
          const double change = step * (wanted[k] - duals[k]);
          duals[k] += change;
          scores[k] -= response * part * change;
          moves[k] += static_cast<float>(part * change);
        }
      }

      for (std::size_t k = 0; k < outputs; ++k) cells[1 + k] -= cells[0] * moves[k];
      const float first_move = moves[0];
#pragma GCC unroll 2
      for (const auto& [key, value] : row) {
        float* cell = cells + key * (outputs + 1);
        const float gain = cell[0] * value;
        cell[1] -= gain * first_move;
        for (std::size_t k = 1; k < outputs; ++k) cell[1 + k] -= gain * moves[k];
      }
    });
  }

  Setting setting_;
  const Problem& problem_;
  Objective& objective_;
  std::size_t outputs_;
  bool warm_;
  double theta_;
  Buffer<float> scales_;    // by key: 1 / (l2 + rho)
  Buffer<float> cells_;     // by key, side by side: the scale times the damping, and the weights
  Buffer<float> anchor_;    // by slot: rho * centre
  Buffer<float> previous_;  // by slot: the weights of the round before
  Buffer<double> duals_;    // rows x outputs
  double gap_met_ = 0;      // by this rank's rows in this round, from below
  double gap_met_before_ = HUGE_VAL;  // by all rows in the round before
  bool is_accelerated_ = false;
  double streak_ = 0;  // rounds since the momentum restarted
};

}  // namespace

std::unique_ptr<Optimizer> make_sdca(const Setting& setting, Objective& objective, Overlap overlap,
                                     bool warm) {
  return std::make_unique<Sdca>(setting, objective, std::move(overlap), warm);
}

}  // namespace dist::learn
