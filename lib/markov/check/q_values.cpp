#include "markov/check/q_values.hpp"

#include <algorithm>
#include <cmath>

namespace dist::analysis {

QValues::QValues(Comm& comm, const Subject& subject, const Request& request,
                 const vi::Solution& solution)
    : subject_(subject),
      request_(request),
      solution_(solution),
      group_(comm),
      backup_(group_, subject) {}

std::span<const double> QValues::at_stage(std::int64_t stage) {
  const vi::Table& table = solution_.table;
  const std::int64_t states = subject_.model.states();
  const std::int64_t position = table.stages - 1 - stage;  // the table has the last stage first
  const bool is_finite = request_.problem.criterion == vi::Criterion::finite;
  actions_ = std::span(table.actions).subspan(position * states, states);
  values_.assign(states, 0.0);
  if (!is_finite || position > 0) {
    std::copy_n(table.values.begin() + (position - is_finite) * states, states, values_.begin());
  }
  const bool has_rates = subject_.uniform_rate > 0;
  const double scale = has_rates ? subject_.uniform_rate + request_.discount_rate : 1;
  const double discount = has_rates ? subject_.uniform_rate / scale : request_.problem.discount;
  double magnitude = 0;
  for (double& value : values_) magnitude = std::max(magnitude, std::abs(value *= scale));
  magnitude = group_.max(magnitude);

  q_values_ = backup_.q_values(values_, discount);
  double largest = 0;
  for (Index row = 0; row < subject_.model.rows(); ++row) {
    if (subject_.model.action[row] != mdp::no_action) q_values_[row] -= solution_.gain.value_or(0);
    largest = std::max(largest, std::abs(q_values_[row]));
  }
  double rounding = backup_.relative_rounding() * (largest + magnitude);
  if (has_rates) {
    hold_until_jump(values_, discount);
    for (double& q : q_values_) q /= scale;
    rounding *= 2 / (scale * (1 - discount));
  }
  rounding_ = std::max(rounding_, rounding);
  return q_values_;
}

// A step of the uniformised chain may change nothing, and how often depends on the uniform rate.
// Repeating the action until a step does change the state removes that.
void QValues::hold_until_jump(std::span<const double> values, double discount) {
  const mdp::Model& model = subject_.model;
  for (Index state = 0; state < model.states(); ++state) {
    for (const Index row : model.rows_of(state)) {
      double leaving = 0;
      for (const Index k : model.transitions_of(row)) {
        if (model.next_state[k] != model.first_state + state) leaving += model.probability[k];
      }
      const double ending = (1 - discount) + discount * leaving;
      const double advantage = q_values_[row] - values[state];
      // An action that never ends is infinitely bad under `average`, unless it earns the gain.
      const bool is_tie = ending == 0 && std::abs(advantage) <= 2 * solution_.error_bound;
      q_values_[row] = values[state] + (is_tie ? 0 : advantage / ending);
    }
  }
}

std::vector<double> QValues::choice_probabilities() const {
  const mdp::Model& model = subject_.model;
  std::vector<double> shares(model.rows(), 0.0);
  if (request_.temperature > 0) std::ranges::copy(q_values_, shares.begin());
  const double sign = request_.problem.objective == mdp::Objective::maximize ? 1 : -1;
  for (Index state = 0; state < model.states(); ++state) {
    const mdp::Indices rows = model.rows_of(state);
    if (request_.temperature > 0) {
      choose_by_logit(std::span(shares).subspan(rows.first, rows.size()),
                      sign * request_.temperature);
    } else {
      shares[row_of(model, state, actions_[state]).value_or(rows.first)] = 1;
    }
  }
  return shares;
}

double QValues::error_bound() {
  return solution_.gain ? mdp::infinity : solution_.error_bound + group_.max(rounding_);
}

}  // namespace dist::analysis
