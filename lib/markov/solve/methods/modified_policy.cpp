#include <numeric>
#include <variant>

#include "base/flush_to_zero.hpp"
#include "markov/solve/methods/forcing.hpp"
#include "markov/solve/methods/menu_matrix.hpp"
#include "markov/solve/methods/quad_matrix.hpp"
#include "markov/solve/methods/updater.hpp"

namespace dist::markov {
namespace {

// Modified policy iteration (Puterman and Shin, 1978). It evaluates the greedy policy in part, by
// Jacobi sweeps x = d + discount * P x for the correction x, where d = TV - V.
//
// The sweeps are bound by memory traffic, so they run in float32 on a copy of the policy's rows
// with 16-bit probabilities. A correction needs few digits, and the next backup makes up the rest.
// The 16 bits and the damping below together take about a quarter off an inventory model.
class ModifiedPolicy final : public Updater {
 public:
  explicit ModifiedPolicy(const MethodInputs& inputs)
      : inputs_(inputs),
        iterate_(inputs.iterate),
        block_(iterate_.block()),
        policy_(block_.states(), -1),
        matrix_(block_.implicit != nullptr ? AnyMatrix(MenuMatrix(block_, certainty))
                                           : AnyMatrix(std::in_place_type<NearMatrix>,
                                                       block_.states(), block_.slots.count)),
        correction_(block_.slots.count + std::size_t{1}),
        residual_(whole_quads(block_.states()), 0),
        next_(residual_.size()) {
    correction_.back() = 0;
  }

  Report update(const Residual& residual, double wanted) override;

 private:
  using NearMatrix = QuadMatrix<std::uint16_t, std::uint16_t>;
  using FarMatrix = QuadMatrix<std::uint16_t>;
  using AnyMatrix = std::variant<NearMatrix, FarMatrix, MenuMatrix>;
  static constexpr double certainty = std::numeric_limits<std::uint16_t>::max();

  template <class Matrix>
  bool copy_policy(Matrix& matrix);
  bool copy_policy(MenuMatrix& matrix) {
    for (const Index state : update_policy(policy_, iterate_.policy()))
      matrix.set_row(state, policy_[state]);
    return true;
  }
  Report sweep_until(double tolerance, double slowest_rate);
  bool is_oscillating();
  Interval sweep(float damping, bool exchanges);

  MethodInputs inputs_;
  Iterate& iterate_;
  const Block& block_;
  Forcing forcing_;
  Scratch<Index> policy_;
  AnyMatrix matrix_;
  Buffer<float> correction_;  // by slot, and a last 0
  Scratch<float> residual_;
  Scratch<float> next_;
  std::vector<float> sample_;  // of the last sweep's residual
  std::vector<float> earlier_sample_;
};

// Fails if a row's next states lie too far apart for a NearMatrix.
template <class Matrix>
bool ModifiedPolicy::copy_policy(Matrix& matrix) {
  constexpr std::size_t ahead = 12;
  const Scratch<Index> changed = update_policy(policy_, iterate_.policy());
  const Block block = block_;  // a private copy stays in registers across the stores
  const Index* next = block.next_slot.data();
  const double* probability = block.probability.data();
  const auto row_of = [&](Index state) { return block.transitions_of(policy_[state]); };
  const auto is_too_wide = [&, widest = inputs_.thresholds.narrow_row](Indices row) {
    return std::is_same_v<Matrix, NearMatrix> && row.size() > 0 &&
           next[row.last - 1] - next[row.first] > widest;
  };
  // A look at the first few mostly saves laying out a matrix in vain.
  for (const Index state : std::span{changed}.first(std::min(ahead, changed.size()))) {
    if (is_too_wide(row_of(state))) return false;
  }
  for (const Index state : changed) matrix.make_room(state, row_of(state).size());
  matrix.lay_out();

  for (std::size_t i = 0; i < changed.size(); ++i) {
    if (i + 2 * ahead < changed.size()) {
      __builtin_prefetch(block.first_transition.data() +
                         block.distribution_of(policy_[changed[i + 2 * ahead]]));
      const Index coming = row_of(changed[i + ahead]).first;
      __builtin_prefetch(next + coming);
      __builtin_prefetch(next + coming + 11);
      __builtin_prefetch(probability + coming);
      __builtin_prefetch(probability + coming + 8);
    }
    const Indices row = row_of(changed[i]);
    if (is_too_wide(row)) return false;
    auto writer = matrix.write(changed[i], row.size() == 0 ? block.slots.count : next[row.first]);
    // Rounding the running sum keeps the row's sum exact.
    double sum = 0.5;
    int written = 0;
    for (const Index k : row) {
      sum += certainty * probability[k];
      writer.add(next[k], static_cast<int>(sum) - written);
      written = static_cast<int>(sum);
    }
    writer.finish();
    if constexpr (std::is_same_v<Matrix, NearMatrix>) {
      const Index quad = changed[i] / 4;
      if (i + 1 == changed.size() || changed[i + 1] / 4 != quad) matrix.note_if_shifted(quad);
    }
  }
  return true;
}

// Collective. Whether the residual changes its sign from sweep to sweep, as on a nearly periodic
// chain, rather than merely fading. A damped sweep then takes off more than a full one.
bool ModifiedPolicy::is_oscillating() {
  constexpr double worth_damping = 0.75;
  const auto n = static_cast<double>(sample_.size());
  const double mean = std::accumulate(sample_.begin(), sample_.end(), 0.0) / n;
  const double mean_before =
      std::accumulate(earlier_sample_.begin(), earlier_sample_.end(), 0.0) / n;
  double along = 0, squared = 0;
  for (std::size_t i = 0; i < earlier_sample_.size(); ++i) {
    const double before = earlier_sample_[i] - mean_before, step = before - (sample_[i] - mean);
    along += before * step;
    squared += step * step;
  }
  // Their ratio is the damping that would have left the least.
  const auto [all_along, all_squared] = iterate_.group().sum(along, squared);
  return all_along < worth_damping * all_squared;
}

// Returns the range of the block's residual before the sweep.
Interval ModifiedPolicy::sweep(float damping, bool exchanges) {
  const auto step = [d = residual_.data(), next = next_.data(),
                     scale = static_cast<float>(iterate_.equation().discount / certainty)](
                        std::int64_t at, const auto& product) {
    store_quad(next + at, load_quad(d + at) + scale * product());
  };
  const auto multiply = [&](Indices states) {
    const Indices quads{states.first / 4, static_cast<Index>(whole_quads(states.last) / 4)};
    std::visit([&](auto& matrix) { matrix.for_each_quad(correction_.data(), step, quads); },
               matrix_);
  };
  exchanges ? iterate_.block().share_and_work(correction_, multiply)
            : multiply(block_.all_states());

  float* own = correction_.data() + block_.slots.first_own;
  const float* next = next_.data();
  const Index states = block_.states();
  constexpr Index sample_stride = 61;
  std::swap(sample_, earlier_sample_);
  sample_.clear();
  for (std::int64_t at = 0; at < states; at += sample_stride) sample_.push_back(next[at] - own[at]);

  Quad highest = quad_of(-HUGE_VALF), lowest = -highest;
  Index at = 0;
  for (; states - at >= 4; at += 4) {
    const Quad before = load_quad(own + at), change = load_quad(next + at) - before;
    highest = max(highest, change);
    lowest = min(lowest, change);
    store_quad(own + at, before + damping * change);
  }
  Interval range;
  for (int lane = 0; lane < 4; ++lane) range = hull(range, {lowest[lane], highest[lane]});
  for (; at < states; ++at) {
    range.include(next[at] - own[at]);
    own[at] += damping * (next[at] - own[at]);
  }
  iterate_.block().allow_stop();
  return range;
}

// The residual's width is 1 at first. The sweeps end early if each keeps more than `slowest_rate`
// of it.
Updater::Report ModifiedPolicy::sweep_until(double tolerance, double slowest_rate) {
  constexpr int most_sweeps = 50;
  constexpr float damping_of_oscillation = 0.7F;
  // The first sweeps may only fill a pipeline, so the rate is that of the last few.
  constexpr std::size_t window = 4;
  [[maybe_unused]] const FlushToZero flush;
  const int period = inputs_.period;
  auto damping = static_cast<float>(iterate_.equation().damping());
  std::vector<double> widths{1.0};
  for (int sweeps = 0; sweeps < most_sweeps; sweeps += period) {
    const double width = iterate_.measure(sweep(damping, true)).width();
    if (width <= tolerance) break;
    if (sweeps == 2 && period == 1 && damping == 1 && is_oscillating()) {
      damping = damping_of_oscillation;
    }
    for (int stale = 1; stale < period; ++stale) sweep(damping, false);
    widths.push_back(width);
    if (widths.size() <= 2 * window) continue;
    const double rate = std::pow(width / widths.rbegin()[window], 1.0 / window / period);
    if (rate > slowest_rate) return {rate, width};
  }
  return {};
}

Updater::Report ModifiedPolicy::update(const Residual& residual, double wanted) {
  if (!std::visit([&](auto& matrix) { return copy_policy(matrix); }, matrix_)) {
    std::ranges::fill(policy_, -1);
    copy_policy(matrix_.emplace<FarMatrix>(block_.states(), block_.slots.count));
  }
  const Equation& equation = iterate_.equation();
  const double width = residual.change.width();
  const double common = equation.has_gain ? residual.change.middle() : residual.change.nearest(0);
  // A constant in the residual only shifts the values, unless some of them are stale or fixed.
  const double centre =
      inputs_.period == 1 && !equation.may_stop ? residual.change.middle() : common;

  const std::span<double> values = iterate_.values();
  const std::span<const double> change = iterate_.change();
  float* own = correction_.data() + block_.slots.first_own;
  const double scale = 1 / width;  // keeps any model within float32's range
  const auto damping = static_cast<float>(equation.damping());
  for (std::size_t state = 0; state < values.size(); ++state) {
    residual_[state] = static_cast<float>((change[state] - centre) * scale);
    own[state] = damping * residual_[state];
  }

  // Policy iteration from an estimate costs about as much as this many sweeps. It gains little on
  // a chain that narrows the residual clearly faster than the discount does.
  constexpr double sweeps_worth_a_switch = 60, clearly_faster = 0.92;
  const double too_slow =
      std::max(clearly_faster * equation.discount,
               std::pow(wanted / width, 1 / (sweeps_worth_a_switch * sweep_advantage(block_))));
  const Report report = sweep_until(forcing_.tolerance(residual, wanted) * scale,
                                    inputs_.may_give_way ? too_slow : infinity);
  forcing_.was_reached = !report.slow_rate;

  const double shift =
      equation.has_gain ? -residual.backed_up.middle() : equation.shift_for(common);
  for (std::size_t state = 0; state < values.size(); ++state) {
    values[state] += width * own[state] + shift;
  }
  return report;
}

}  // namespace

std::unique_ptr<Updater> make_modified_policy(const MethodInputs& inputs) {
  return std::make_unique<ModifiedPolicy>(inputs);
}

}  // namespace dist::markov
