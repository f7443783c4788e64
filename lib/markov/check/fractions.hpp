#pragma once

#include "markov/check/equations.hpp"
#include "markov/input/prism/exact.hpp"

namespace dist::check {

// Equations in exact fractions, on one rank, for what float64 cannot decide. The graph gives the
// values 0, 1 and infinity, and policy iteration the others.
class Fractions {
 public:
  // Thrown once the arithmetic has taken a few seconds' worth of operations.
  struct TooCostly : std::exception {};

  Fractions(Graph graph, std::vector<mpq_class> probabilities, Effort& effort);

  Goal goal;
  std::vector<mpq_class> rewards;  // for each row
  std::vector<mpq_class> values;   // for each state; 0 where `is_infinite`
  std::vector<bool> is_infinite;
  std::vector<Index> policy;

  const Graph& graph() const { return graph_; }

  // These are as in equations.hpp. A value is 0, 1 or open_value.
  void set(Index state, Bounds value);
  void take_steps(std::span<const std::uint8_t> is_held, std::int64_t count);
  void solve();
  void solve_long_run();

 private:
  void charge(const mpq_class& result);
  mpq_class value_of(Index row);
  // The best row's value. The policy keeps its row unless another is strictly better.
  mpq_class improve(Index state);
  // Gives the open states the values of the policy.
  void evaluate();

  Graph graph_;
  std::vector<mpq_class> probabilities_;
  Effort& effort_;
  std::vector<bool> is_open_;
  std::int64_t work_ = 0;
};

}  // namespace dist::check
