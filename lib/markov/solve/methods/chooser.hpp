#pragma once

#include "markov/solve/methods/goal_order.hpp"
#include "markov/solve/methods/updater.hpp"

namespace dist::markov {

// Holds the method that moves the values between two backups, and replaces it when it should.
//
// `automatic` begins with modified policy iteration, which needs no set-up and is the fastest on
// chains that mix quickly, and turns to policy iteration when the sweeps are seen to be slow. A
// method that stops making progress gives way to a safer one, down to value iteration. Every choice
// rests on counts and residuals, never on time, so runs repeat.
class Chooser {
 public:
  Chooser(Iterate& iterate, const Options& options, DecisionLog log, bool warm_start);

  Method method() const { return method_; }
  bool is_costly() const { return updater_ && updater_->is_costly(); }

  // Collective. `residual` is that of the current values, and the run can end when its width is
  // `wanted`. Returns false, and changes nothing, once rounding keeps it from getting narrower.
  bool improve(Residual residual, double wanted);

  // For a change of the problem, after which residuals do not compare with earlier ones.
  void forget_progress();

 private:
  void use(Method method, std::string_view reason);
  bool respond_to(Watchdog::Verdict verdict, const Residual& residual);
  void reconsider(Residual& residual, double wanted);
  bool find_order(Residual& residual);
  bool start_from_estimate(Residual& residual);

  Iterate& iterate_;
  const Thresholds& thresholds_;
  DecisionLog log_;
  bool is_automatic_;
  int period_;

  Method method_ = Method::value_iteration;
  std::unique_ptr<Updater> updater_;  // made when it is first needed
  std::optional<Watchdog> watchdog_;
  Updater::Report last_report_;
  int steps_ = 0;

  std::optional<Scratch<Index>> order_;
  std::optional<GoalOrder> goal_order_;  // until its estimate has been used
  bool is_warm_;
  std::optional<std::pair<int, double>> on_trial_;  // a warm start's step and residual's width
};

}  // namespace dist::markov
