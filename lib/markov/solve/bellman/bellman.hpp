#pragma once

#include "markov/solve/bellman/menu_values.hpp"

namespace dist::markov {

// The synchronous float64 backup TV = min over actions of cost + discount * P V, on which every
// bound rests. Of equal actions it takes the first.
//
// It skips a row that cannot beat the state's last action: if the runner-up of the last backup is
// still too far behind (Hastings and van Nunen's temporary action elimination), or if the row's
// cost is too high even with the least value to follow (MacQueen's test). The result is that of
// reading them all.
class Bellman {
 public:
  struct Outcome {
    Interval change;             // of TV - V
    Interval backed_up;          // of TV
    double switched_states = 0;  // whose action is another than in the last backup
    double rounding = 0;         // of `change`; only back_up_differences() sets it
  };

  // What is known of every row's discount * P V, after rounding.
  struct Floors {
    double expected = -infinity;  // it is at least this
    double rise = -infinity;      // it has risen by at least this since the last backup
  };

  // With `prefetch_values`, each value is requested a few rows before it is read.
  Bellman(const Block& block, double discount, bool prefetch_values = false);

  // `extra_cost` is added to every cost.
  Outcome back_up(Indices states, std::span<const double> values, Floors floors, double extra_cost);
  // The same for all states, and values that are all 0, without reading a transition.
  Outcome back_up_zeros(double extra_cost);
  // The same for a discount of 1, from the differences V(next) - V(state). This is slower, but its
  // rounding error scales with those differences and not with the values themselves.
  Outcome back_up_differences(std::span<const double> values, double extra_cost);

  // With logit shocks of this scale in place of the minimum: -t log sum exp(-Q / t). The policy is
  // the likeliest row, and by_row() has the choice probabilities.
  Outcome back_up_logit(std::span<const double> values, double temperature);

  // Puts each row's cost + discount * P V in by_row(), and returns that.
  std::span<double> q_values(std::span<const double> values);
  // out = discount * P V, for the policy that takes each row with its share in by_row().
  void expect(std::span<const double> values, std::span<double> out);
  std::span<const double> by_row() const { return by_row_; }

  // Only makes the policy greedy, after a backup with no extra cost. Since then, the difference of
  // two rows' values has changed by at most `drift`.
  void update_policy(std::span<const double> values, double drift);

  std::span<const double> backed_up() const { return backed_up_; }
  std::span<const double> change() const { return change_; }  // TV - V
  std::span<const Index> policy() const { return policy_; }   // a row for each state

 private:
  template <class Use>
  auto with_rows(std::span<const double> values, const Use& use);
  template <class Rows>
  bool can_skip_most(Indices states, const Rows& rows, Floors floors) const;
  template <class Rows>
  Outcome read_all(Indices states, const Rows& rows, const double* own_values, double extra_cost);
  template <class Rows>
  Outcome read_contenders(Indices states, const Rows& rows, const double* own_values, Floors floors,
                          double extra_cost);

  const Block& block_;
  double discount_;
  bool prefetch_values_;
  Scratch<double> backed_up_;
  Scratch<double> change_;
  Scratch<Index> policy_;
  Scratch<double> runner_up_;  // no row of the state but the policy's had a lower value
  Scratch<double> by_row_;
  Scratch<double> expected_;         // for each distribution, if rows share them
  std::optional<MenuValues> menus_;  // if they are implicit
};

inline Bellman::Outcome joined(const Bellman::Outcome& a, const Bellman::Outcome& b) {
  return {hull(a.change, b.change), hull(a.backed_up, b.backed_up),
          a.switched_states + b.switched_states, std::max(a.rounding, b.rounding)};
}

// Replaces one state's Q-values by its choice probabilities, and returns their smoothed optimum:
// temperature * log sum exp(Q / temperature). For costs, the temperature is negative.
double choose_by_logit(std::span<double> q_values, double temperature);

// How far rounding can move a backup, as a fraction of the largest value that goes in or comes
// out. It also covers rows that sum to 1, and a discount that is right, only to rounding.
double relative_rounding(const Block& block);

// Whether neighbouring states mostly read slots that lie more than `distance` apart.
bool is_scattered(const Block& block, Index distance);

}  // namespace dist::markov
