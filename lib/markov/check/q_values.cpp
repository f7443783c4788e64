#include "markov/check/q_values.hpp"

#include <algorithm>
#include <cmath>

#include "parallel/collective/agree.hpp"

namespace dist::markov {

QValues::QValues(Comm& comm, const Subject& subject, const Request& request,
                 const Solution& solution)
    : subject_(subject),
      request_(request),
      solution_(solution),
      group_(comm),
      block_(group_, subject.block()),
      scale_(subject.uniform_rate > 0 ? subject.uniform_rate + request.discount_rate : 1),
      discount_(subject.uniform_rate > 0 ? subject.uniform_rate / scale_
                                         : request.problem.discount),
      bellman_(block_, discount_),
      relative_rounding_(group_.max(relative_rounding(block_))) {}

std::span<const double> QValues::at_stage(std::int64_t stage) {
  const Table& table = solution_.table;
  const std::int64_t states = subject_.model.states();
  const std::int64_t position = table.stages - 1 - stage;  // the table has the last stage first
  const bool is_finite = request_.problem.criterion == Criterion::finite;
  actions_ = std::span(table.actions).subspan(position * states, states);
  slots_.assign(block_.slots.count, 0.0);
  const std::span values = std::span{slots_}.subspan(block_.slots.first_own, states);
  if (!is_finite || position > 0) {
    std::copy_n(table.values.begin() + (position - is_finite) * states, states, values.begin());
  } else if (request_.terminal_values) {
    std::ranges::copy(*request_.terminal_values, values.begin());
  }
  if (request_.stage_payoffs) {
    stage_payoffs_ = agree(group_.comm(), [&] { return request_.stage_payoffs(stage); });
    block_.cost = stage_payoffs_;
  }
  const bool has_rates = subject_.uniform_rate > 0;
  double magnitude = 0;
  for (double& value : values) magnitude = std::max(magnitude, std::abs(value *= scale_));
  magnitude = group_.max(magnitude);

  block_.layout->share(slots_);
  q_values_ = bellman_.q_values(slots_);
  if (is_average()) subtract_gains();
  double largest = 0;
  for (Index row = 0; row < subject_.model.rows(); ++row) {
    if (!subject_.model.is_available(row)) continue;
    if (stage_payoffs_.empty() || std::isfinite(stage_payoffs_[row]))
      largest = std::max(largest, std::abs(q_values_[row]));
  }
  double rounding = relative_rounding_ * (largest + magnitude);
  if (has_rates) {
    const double least_ending = hold_until_jump(values);
    for (double& q : q_values_) q /= scale_;
    rounding *= 2 / (scale_ * least_ending);
  }
  rounding_ = std::max(rounding_, rounding);
  if (is_average()) rule_out_lower_gains();
  return q_values_;
}

void QValues::subtract_gains() {
  const Model& model = subject_.model;
  for (const Index state : block_.all_states()) {
    for (const Index row : model.rows_of(state)) {
      if (model.action_of(row) != no_action) q_values_[row] -= solution_.table.gains[state];
    }
  }
}

// No bias makes up for a row that provably leads to a worse gain.
void QValues::rule_out_lower_gains() {
  const std::vector<double>& own = solution_.table.gains;
  Interval range;
  for (const double gain : own) range.include(gain);
  if (group_.hull(range).width() == 0) return;
  std::vector<double> gains(block_.slots.count);
  std::ranges::copy(own, gains.begin() + block_.slots.first_own);
  block_.layout->share(gains);
  const double sign = request_.problem.objective == Sense::minimize ? 1 : -1;
  for (const Index state : block_.all_states()) {
    for (const Index row : block_.rows_of(state)) {
      if (!subject_.model.is_available(row)) continue;
      double loss = 0;
      block_.for_each_transition(row, [&](Index slot, double chance) {
        if (slot == block_.slot_of(state)) return;
        const double step = sign * (gains[slot] - own[state]);
        loss += chance * (step - relative_rounding_ * std::abs(step) - 2 * solution_.error_bound);
      });
      if (loss > 0 && block_.action_of(row) != actions_[state]) q_values_[row] = sign * infinity;
    }
  }
}

// A step of the uniformised chain may change nothing, and how often depends on the uniform rate.
// Repeating the action until a step does change the state removes that. Returns the least chance
// that a step ends the repetition.
double QValues::hold_until_jump(std::span<const double> values) {
  double least_ending = 1;
  const Model& model = subject_.model;
  for (Index state = 0; state < model.states(); ++state) {
    for (const Index row : model.rows_of(state)) {
      double leaving = 0;
      for (const Index k : model.transitions_of(row)) {
        if (model.next_state[k] != model.first_state + state) leaving += model.probability[k];
      }
      const double ending = (1 - discount_) + discount_ * leaving;
      const double advantage = q_values_[row] - values[state];
      // An action that never ends is infinitely bad under `average`, unless it earns the gain.
      const bool is_tie = ending == 0 && std::abs(advantage) <= 2 * solution_.error_bound;
      q_values_[row] = values[state] + (is_tie ? 0 : advantage / ending);
      if (ending > 0) least_ending = std::min(least_ending, ending);
    }
  }
  return least_ending;
}

std::vector<double> QValues::choice_probabilities() const {
  const Model& model = subject_.model;
  std::vector<double> shares(model.rows(), 0.0);
  if (request_.problem.temperature > 0) std::ranges::copy(q_values_, shares.begin());
  const double sign = request_.problem.objective == Sense::maximize ? 1 : -1;
  for (Index state = 0; state < model.states(); ++state) {
    const Indices rows = model.rows_of(state);
    if (request_.problem.temperature > 0) {
      choose_by_logit(std::span(shares).subspan(rows.first, rows.size()),
                      sign * request_.problem.temperature);
    } else {
      shares[model.row_of(state, actions_[state]).value_or(rows.first)] = 1;
    }
  }
  return shares;
}

double QValues::error_bound() {
  return is_average() ? infinity : solution_.error_bound + group_.max(rounding_);
}

}  // namespace dist::markov
