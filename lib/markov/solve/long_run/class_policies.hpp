#pragma once

#include "markov/solve/linear/state_elimination.hpp"
#include "markov/solve/long_run/class_model.hpp"

namespace dist::markov {

// Proposes the bias of a class that lies on one rank, by Howard's policy iteration with
// elimination. It needs no set-up, which suits many small classes, and it keeps the digits of a
// rare event.
class ClassPolicies {
 public:
  // The group is this rank alone.
  ClassPolicies(Group& group, const LongRun& question, double rounding)
      : group_(group),
        question_(question),
        sign_(question.equations.objective.maximize ? 1 : -1),
        rounding_(rounding) {}

  // Returns whether the gain is then within the accuracy. It gives up after `budget` operations.
  bool narrow(const ClassModel& model, double accuracy, std::int64_t budget, Gain& gain);

 private:
  // Until the anchor is met.
  struct Sums {
    double reward = 0, time = 0;

    void operator+=(Sums more) { *this = {reward + more.reward, time + more.time}; }
    Sums operator*(double factor) const { return {reward * factor, time * factor}; }
    void operator/=(double divisor) { *this = {reward / divisor, time / divisor}; }
  };
  using System = linear::StateElimination<double, Sums>;

  bool optimise(bool seeks_anchor);
  bool evaluate();
  bool improve();
  bool find_anchor();
  void lead_to_anchor();
  void set_up(Index anchor);
  bool charge(std::size_t work);
  // A row's reward plus drift, and how much of that may be noise.
  std::pair<double, double> worth_of(Index state, Index row) const;

  Group& group_;
  const LongRun& question_;
  double sign_, rounding_;
  const ClassModel* model_ = nullptr;
  std::int64_t budget_ = 0;
  System system_;
  Index anchor_ = 0;  // the state whose bias is 0
  std::vector<Index> policy_;
  std::vector<double> rewards_;       // for each row
  std::vector<double> bias_, terms_;  // for each state; the size of what cancels in its bias
};

}  // namespace dist::markov
