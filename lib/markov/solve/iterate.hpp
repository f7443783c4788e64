#pragma once

#include "markov/model/block.hpp"
#include "markov/solve/bellman/bellman.hpp"
#include "markov/solve/types.hpp"

namespace dist::markov {

// The fixed-point equation V = TV of a criterion: all that the methods know of it.
struct Equation {
  double discount = 1;
  // Some rows end the process. Adding a constant to all values then changes the residual's width.
  bool may_stop = false;
  // The equation is V + gain = TV, and fixes V only up to a constant.
  bool has_gain = false;
  // Of logit shocks, which smooth the minimum.
  double temperature = 0;

  // What a residual that all states have in common adds to every value in the end.
  double shift_for(double common) const { return discount < 1 ? common / (1 - discount) : 0.0; }
  // A periodic chain's residual never narrows unless each step stays put in part (Schweitzer's
  // aperiodicity transformation).
  double damping() const { return has_gain ? 0.75 : 1.0; }
};

// What one backup tells of the whole model.
struct Residual {
  Interval change;        // of TV - V; with 0 included if the process may stop
  Interval backed_up;     // of TV
  double rounding = 0;    // how far `change` may be from its exact value
  double resolution = 0;  // how far `backed_up` may be
  double value_sum = 0;   // of V
  double switched = 0;    // the fraction of states that took another action

  // Rounding alone can keep a slowly mixing chain's residual far above one backup's rounding.
  bool is_noise() const {
    constexpr double noise_factor = 1e4;
    return change.width() <= noise_factor * resolution;
  }
};

// The current values V of a model of costs, and their last backup. Methods may write anything
// finite to values(): the bounds depend on the next backup alone.
class Iterate {
 public:
  // Collective.
  Iterate(const Block& block, const Equation& equation, const Thresholds& thresholds = {});

  Group& group() const { return block_.group(); }
  const Block& block() const { return block_; }
  const Equation& equation() const { return equation_; }
  double relative_rounding() const { return relative_rounding_; }
  // Collective. The range of the states' least costs, which is the residual of V = 0.
  Interval least_costs();

  // Added to every cost.
  double extra_cost() const { return extra_cost_; }
  void set_extra_cost(double extra_cost) { extra_cost_ = extra_cost; }

  std::span<double> values() {
    return std::span{slots_}.subspan(block().slots.first_own, block().states());
  }
  Buffer<double>& slots() { return slots_; }
  std::span<const double> backed_up() const { return bellman_.backed_up(); }
  std::span<const double> change() const { return bellman_.change(); }
  std::span<const Index> policy() const { return bellman_.policy(); }
  std::vector<Index> actions() const;
  Bellman& bellman() { return bellman_; }

  // Collective.
  Residual back_up();
  // Collective. Makes policy() greedy for the current values, for less than a backup costs.
  void update_policy();
  // Reads stale copies of other ranks' values, and proves nothing.
  void back_up_locally();
  // Makes later backups slower and their rounding smaller. Returns false if it cannot.
  bool use_precise_backups();

  // V += step * (TV - V) + shift
  void advance(double step, double shift);

  // Collective. A given range of residuals as the criterion measures it.
  Interval measure(Interval mine);

 private:
  const Block& block_;
  Equation equation_;
  double extra_cost_ = 0;
  double relative_rounding_;
  bool is_precise_ = false;
  std::optional<Interval> least_costs_;
  Bellman bellman_;
  Buffer<double> slots_;       // on huge pages, since rows may read it at random
  Scratch<double> last_read_;  // the block's values at the last backup
  double last_rounding_ = 0;   // infinite if that backup read stale values
};

}  // namespace dist::markov
