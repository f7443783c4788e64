#include "vi/policy_sweeps.hpp"

#include <cmath>
#include <numeric>

#include "vi/flush_to_zero.hpp"

namespace dist::vi {

using Four = mdp::Quad<float>;
constexpr double certainty = std::numeric_limits<std::uint16_t>::max();

PolicySweeps::PolicySweeps(Iterate& iterate)
    : iterate_(iterate),
      model_(iterate.exchange().model()),
      policy_(model_.states(), -1),
      matrix_(std::in_place_type<NearMatrix>, model_.states(), iterate.exchange().slots().count),
      correction_(iterate.exchange().slots().count + std::size_t{1}),
      residual_(mdp::whole_quads(model_.states()), 0),
      next_(residual_.size()) {
  correction_.back() = 0;
}

// Fails if a row's next states lie too far apart for a NearMatrix.
template <class Matrix>
bool PolicySweeps::copy_policy(Matrix& matrix) {
  constexpr std::size_t ahead = 12;
  const Scratch<Index> changed = mdp::catch_up(policy_, iterate_.policy());
  const Index* first = model_.first_transition.data();
  const Index* next = model_.next_state.data();
  const double* probability = model_.probability.data();
  const auto is_too_wide = [&](Index row) {
    return std::is_same_v<Matrix, NearMatrix> && !model_.is_empty(row) &&
           next[first[row + 1] - 1] - next[first[row]] > std::numeric_limits<std::uint16_t>::max();
  };
  // A look at the first few mostly saves laying out a matrix in vain.
  for (const Index state : std::span{changed}.first(std::min(ahead, changed.size()))) {
    if (is_too_wide(policy_[state])) return false;
  }
  for (const Index state : changed) {
    matrix.make_room(state, first[policy_[state] + 1] - first[policy_[state]]);
  }
  matrix.lay_out();

  for (std::size_t i = 0; i < changed.size(); ++i) {
    if (i + 2 * ahead < changed.size()) {
      __builtin_prefetch(first + policy_[changed[i + 2 * ahead]]);
      const Index coming = first[policy_[changed[i + ahead]]];
      __builtin_prefetch(next + coming);
      __builtin_prefetch(next + coming + 11);
      __builtin_prefetch(probability + coming);
      __builtin_prefetch(probability + coming + 8);
    }
    const Index row = policy_[changed[i]];
    if (is_too_wide(row)) return false;
    const Index nowhere = iterate_.exchange().slots().count;
    auto writer = matrix.write(changed[i], model_.is_empty(row) ? nowhere : next[first[row]]);
    // Rounding the running sum keeps the row's sum exact.
    double sum = 0.5;
    int written = 0;
    for (Index k = first[row], end = first[row + 1]; k < end; ++k) {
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

// Collective. Whether the residual turns round from sweep to sweep, as on a nearly periodic chain,
// rather than merely fading. A damped sweep then takes off more than a full one.
bool PolicySweeps::is_swinging() {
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
  const auto [all_along, all_squared] = iterate_.exchange().sum(along, squared);
  return all_along < 0.75 * all_squared;
}

// Returns the range of the block's residual before the sweep.
mdp::Interval PolicySweeps::sweep(float damping) {
  const auto step = [d = residual_.data(), next = next_.data(),
                     scale = Four::all(static_cast<float>(iterate_.discount() / certainty))](
                        std::int64_t at, const auto& product) {
    (Four::load(d + at) + scale * product()).store(next + at);
  };
  std::visit([&](const auto& matrix) { matrix.for_each_quad(correction_.data(), step); }, matrix_);

  float* own = correction_.data() + iterate_.exchange().slots().first_own;
  const float* next = next_.data();
  const Index states = model_.states();
  constexpr Index sample_stride = 61;
  std::swap(sample_, earlier_sample_);
  sample_.clear();
  for (std::int64_t at = 0; at < states; at += sample_stride) sample_.push_back(next[at] - own[at]);

  Four highest = Four::all(-HUGE_VALF), lowest_negated = highest;
  Index at = 0;
  for (; states - at >= 4; at += 4) {
    const Four before = Four::load(own + at), change = Four::load(next + at) - before;
    highest = max(highest, change);
    lowest_negated = max(lowest_negated, Four::all(0) - change);
    (before + Four::all(damping) * change).store(own + at);
  }
  mdp::Interval range;
  for (int lane = 0; lane < 4; ++lane) {
    range = hull(range, {-lowest_negated.part[0][lane], highest.part[0][lane]});
  }
  for (; at < states; ++at) {
    range.include(next[at] - own[at]);
    own[at] += damping * (next[at] - own[at]);
  }
  return range;
}

PolicySweeps::Outcome PolicySweeps::improve(const Plan& plan) {
  if (!std::visit([&](auto& matrix) { return copy_policy(matrix); }, matrix_)) {
    std::ranges::fill(policy_, -1);
    copy_policy(matrix_.emplace<FarMatrix>(model_.states(), iterate_.exchange().slots().count));
  }
  const std::span<double> values = iterate_.values();
  const std::span<const double> backed_up = iterate_.backed_up();
  float* own = correction_.data() + iterate_.exchange().slots().first_own;
  auto damping = static_cast<float>(plan.damping);
  const double scale = 1 / plan.width;  // keeps any model within float32's range
  for (std::size_t state = 0; state < values.size(); ++state) {
    residual_[state] = static_cast<float>((backed_up[state] - values[state] - plan.centre) * scale);
    own[state] = damping * residual_[state];
  }

  // The first sweeps may only fill a pipeline, so the rate is that of the last few.
  constexpr std::size_t window = 4;
  std::vector<double> widths{1.0};
  Outcome outcome;
  for (int sweeps = 0; sweeps < plan.most_sweeps && !outcome.gave_up; sweeps += plan.period) {
    [[maybe_unused]] const FlushToZero flush;
    iterate_.exchange().share(correction_);
    const double width = iterate_.measure(sweep(damping)).width();
    if (width <= plan.goal * scale) break;
    if (sweeps == 2 && plan.period == 1 && damping == 1 && is_swinging()) damping = 0.7F;
    for (int stale = 1; stale < plan.period; ++stale) sweep(damping);
    widths.push_back(width);
    if (widths.size() <= 2 * window) continue;
    outcome.rate = std::pow(width / widths.rbegin()[window], 1.0 / window / plan.period);
    outcome.gave_up = outcome.rate > plan.slowest_rate;
  }
  for (std::size_t state = 0; state < values.size(); ++state) {
    values[state] += plan.width * own[state];
  }
  return outcome;
}

}  // namespace dist::vi
