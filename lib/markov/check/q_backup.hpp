#pragma once

#include <span>

#include "markov/check/request.hpp"
#include "markov/graph/exchange.hpp"
#include "markov/solve/linear/system.hpp"

namespace dist::analysis {

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

// Computes each row's payoff plus its expectation of the next state's value.
class Backup {
 public:
  // Collective. The group and the subject's arrays must outlive it.
  Backup(graph::Group& group, const Subject& subject);

  // Collective. `values` are those of the block's states. The result lasts until the next call.
  std::span<double> q_values(std::span<const double> values, double discount);
  // A result is off by at most this times the sum of its own size and the largest |value|.
  double relative_rounding() const { return relative_rounding_; }

  // Collective. Replaces the values by discount * P * values, for the policy that takes each row
  // with its share. The Q-values stay as they are.
  void apply_policy(std::span<const double> shares, double discount, std::span<double> values);

  // The matrix I - discount * P + leak * I of the policy that takes each row with its `share`,
  // without the rows whose share is at most `negligible`.
  linear::System system_of(std::span<const double> shares, double discount, double leak,
                           double negligible) const;

 private:
  void compute_expectations(std::span<const double> values, double discount);
  double expectation_of(Index row) const {
    return expectations_[model_.distribution.empty() ? row : model_.distribution[row]];
  }

  const mdp::Model& model_;
  std::span<const double> payoffs_;
  graph::Exchange exchange_;
  Buffer<Index> own_slots_;
  std::span<const Index> next_slot_;
  double relative_rounding_;
  Scratch<double> values_, expectations_, q_values_;
};

// Replaces one state's Q-values by its choice probabilities, and returns their smoothed optimum:
// temperature * log sum exp(Q / temperature). For costs, the temperature is negative.
double choose_by_logit(std::span<double> q_values, double temperature);

// The row with this action; a terminal state's only row has every action.
std::optional<Index> row_of(const mdp::Model& model, Index state, Index action);

}  // namespace dist::analysis
