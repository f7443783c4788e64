#pragma once

#include <vector>

#include "markov/check/request.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/bellman/bellman.hpp"

namespace dist::markov {

// The value of taking a row's action once, and of following the solution after that. In continuous
// time, the action is held until the state changes. Under `average` they are relative, as the bias.
class QValues {
 public:
  // Collective. The arguments must outlive it, and the solution must have its values.
  QValues(Comm& comm, const Subject& subject, const Request& request, const Solution& solution);

  // Collective. One for each row of the block, until the next call. Stages count from 0.
  std::span<const double> at_stage(std::int64_t stage);
  // The probability that the solution takes each of those rows at that stage.
  std::vector<double> choice_probabilities() const;
  // Collective. Of all that at_stage() has returned; infinite under `average`.
  double error_bound();

  const Block& block() const { return block_; }

 private:
  bool is_average() const { return request_.problem.criterion == Criterion::average; }
  void subtract_gains();
  void rule_out_lower_gains();
  double hold_until_jump(std::span<const double> values);

  Subject subject_;
  const Request& request_;
  const Solution& solution_;
  Group group_;
  Subdomain block_;
  double scale_, discount_;  // of the uniformised chain
  Bellman bellman_;
  double relative_rounding_;
  std::vector<double> slots_, stage_payoffs_;
  std::span<double> q_values_;
  std::span<const Index> actions_;
  double rounding_ = 0;
};

}  // namespace dist::markov
