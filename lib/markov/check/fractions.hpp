#pragma once

#include "markov/logic/exact.hpp"
#include "markov/model/subdomain.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov {

// Equations in exact fractions, on one rank, for what float64 cannot decide. The graph gives the
// values 0, 1 and infinity, and policy iteration the others.
class Fractions {
 public:
  // Thrown once the arithmetic has taken a few seconds' worth of operations.
  struct TooCostly : std::exception {};

  Fractions(Subdomain graph, std::vector<mpq_class> probabilities, SolverContext& context);

  static constexpr bool has_rates = false;  // it sees the embedded chain only
  Objective objective;
  std::vector<mpq_class> durations;  // for each row
  std::vector<mpq_class> rewards;    // for each row
  std::vector<mpq_class> values;     // for each state; 0 where `is_infinite`
  std::vector<bool> is_infinite;
  std::vector<Index> policy;

  const Block& graph() const { return graph_; }

  // These are as in operators.hpp. A value is 0, 1 or open_value.
  void set(Index state, Bounds value);
  void jump() { advance({}, 1, false); }
  void advance(std::span<const std::uint8_t> is_held, double steps, bool is_last);
  void solve();
  void solve_long_run();
  // Gives the open states the values of the policy.
  void evaluate();

 private:
  void charge(const mpq_class& result);
  mpq_class value_of(Index row);
  // The best row's value. The policy keeps its row unless another is strictly better.
  mpq_class improve(Index state, const std::vector<bool>* is_allowed = nullptr);
  std::vector<Index> anchors() const;
  // The policy's sums until an anchor is met, and its gains, which leave the rewards 0.
  void evaluate_until(std::span<const Index> anchor_of);
  void evaluate_gains(std::span<const Index> anchor_of);

  Subdomain graph_;
  std::vector<mpq_class> probabilities_;
  SolverContext& context_;
  std::vector<bool> is_open_;
  std::int64_t work_ = 0;
};

}  // namespace dist::markov
