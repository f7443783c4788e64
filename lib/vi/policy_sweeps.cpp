#include "vi/policy_sweeps.hpp"

#include <cmath>

#include "vi/flush_to_zero.hpp"

namespace dist::vi {

using Four = mdp::Quad<float>;

PolicySweeps::PolicySweeps(Iterate& iterate)
    : iterate_(iterate),
      model_(iterate.exchange().model()),
      policy_(model_.states(), -1),
      matrix_(model_.states(), iterate.exchange().slots().count),
      correction_(iterate.exchange().slots().count + std::size_t{1}),
      residual_(mdp::whole_quads(model_.states()), 0),
      next_(residual_.size()) {
  correction_.back() = 0;
}

void PolicySweeps::copy_policy() {
  constexpr std::size_t ahead = 12;
  const Scratch<Index> changed = mdp::catch_up(policy_, iterate_.policy());
  const Index* first = model_.first_transition.data();
  for (const Index state : changed) {
    matrix_.make_room(state, first[policy_[state] + 1] - first[policy_[state]]);
  }
  matrix_.lay_out();
  const double discount = iterate_.discount();
  for (std::size_t i = 0; i < changed.size(); ++i) {
    if (i + ahead < changed.size()) {
      const Index coming = first[policy_[changed[i + ahead]]];
      __builtin_prefetch(model_.next_state.data() + coming);
      __builtin_prefetch(model_.probability.data() + coming);
      __builtin_prefetch(model_.probability.data() + coming + 8);
    }
    const Index row = policy_[changed[i]];
    auto writer = matrix_.write(changed[i]);
    for (Index k = first[row], end = first[row + 1]; k < end; ++k) {
      writer.add(model_.next_state[k], discount * model_.probability[k]);
    }
    writer.finish();
  }
}

// Returns the range of the block's residual before the sweep.
mdp::Interval PolicySweeps::sweep(float damping) {
  matrix_.for_each_quad(correction_.data(), [d = residual_.data(), next = next_.data()](
                                                std::int64_t at, const auto& product) {
    (Four::load(d + at) + product()).store(next + at);
  });

  float* own = correction_.data() + iterate_.exchange().slots().first_own;
  const float* next = next_.data();
  const Index states = model_.states();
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
  copy_policy();
  const std::span<double> values = iterate_.values();
  const std::span<const double> backed_up = iterate_.backed_up();
  float* own = correction_.data() + iterate_.exchange().slots().first_own;
  const auto damping = static_cast<float>(plan.damping);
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
