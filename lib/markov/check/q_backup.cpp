#include "markov/check/q_backup.hpp"

#include <algorithm>
#include <cmath>

namespace dist::analysis {

Backup::Backup(graph::Group& group, const Subject& subject)
    : model_(subject.model),
      payoffs_(subject.payoffs),
      exchange_(group, model_.states(), model_.next_state),
      next_slot_(model_.next_state),
      values_(exchange_.halo().slots().count),
      expectations_(model_.first_transition.size() - 1),
      q_values_(model_.rows()) {
  if (exchange_.halo().is_compact()) {
    own_slots_ = model_.next_state;
    exchange_.halo().to_slots(own_slots_);
    next_slot_ = own_slots_;
  }
  Index longest = 0;
  for (std::size_t d = 0; d < expectations_.size(); ++d) {
    longest = std::max(longest, model_.first_transition[d + 1] - model_.first_transition[d]);
  }
  // Each term of a sum rounds once in its probability, and once as it is added.
  relative_rounding_ = (group.max(longest) + 4) * epsilon;
}

void Backup::compute_expectations(std::span<const double> values, double discount) {
  std::ranges::copy(values, values_.begin() + exchange_.halo().slots().first_own);
  exchange_.share(values_);
  for (std::size_t d = 0; d < expectations_.size(); ++d) {
    double sum = 0;
    for (Index k = model_.first_transition[d]; k < model_.first_transition[d + 1]; ++k) {
      sum += model_.probability[k] * values_[next_slot_[k]];
    }
    expectations_[d] = discount * sum;
  }
}

std::span<double> Backup::q_values(std::span<const double> values, double discount) {
  compute_expectations(values, discount);
  for (Index row = 0; row < model_.rows(); ++row)
    q_values_[row] = payoffs_[row] + expectation_of(row);
  return q_values_;
}

void Backup::apply_policy(std::span<const double> shares, double discount,
                          std::span<double> values) {
  compute_expectations(values, discount);
  for (Index state = 0; state < model_.states(); ++state) {
    values[state] = 0;
    for (const Index row : model_.rows_of(state))
      values[state] += shares[row] * expectation_of(row);
  }
}

linear::System Backup::system_of(std::span<const double> shares, double discount, double leak,
                                 double negligible) const {
  linear::System system;
  system.reserve(model_.states(),
                 std::min<std::size_t>(model_.transitions(), 8L * model_.states()));
  Scratch<Index> entry_of_slot(values_.size(), -1);
  for (Index state = 0; state < model_.states(); ++state) {
    const Index first_entry = system.entries();
    for (const Index row : model_.rows_of(state)) {
      if (shares[row] <= negligible) continue;
      for (const Index k : model_.transitions_of(row)) {
        const double weight = discount * shares[row] * model_.probability[k];
        if (weight == 0 || model_.next_state[k] == model_.first_state + state) continue;
        Index& entry = entry_of_slot[next_slot_[k]];
        if (entry >= first_entry) {
          system.weight[entry] += weight;
        } else {
          entry = system.entries();
          system.add(model_.next_state[k], weight);
        }
      }
    }
    system.end_row((1 - discount) + leak);
  }
  return system;
}

double choose_by_logit(std::span<double> q_values, double temperature) {
  // Measured from the best, no exponent is positive, however small the temperature.
  const double best = temperature > 0 ? std::ranges::max(q_values) : std::ranges::min(q_values);
  constexpr double underflow = -700;
  double sum = 0;
  for (double& q : q_values) {
    const double exponent = (q - best) / temperature;
    sum += q = q == best ? 1 : exponent < underflow ? 0 : std::exp(exponent);
  }
  for (double& share : q_values) share /= sum;
  return best + temperature * std::log(sum);
}

std::optional<Index> row_of(const mdp::Model& model, Index state, Index action) {
  const auto [first, last] = model.rows_of(state);
  if (model.action[first] == mdp::no_action) return first;
  const auto actions = model.action.begin();
  const auto found = std::lower_bound(actions + first, actions + last, action);
  if (found == actions + last || *found != action) return std::nullopt;
  return static_cast<Index>(found - actions);
}

}  // namespace dist::analysis
