#pragma once

#include "mdp/bellman.hpp"
#include "vi/exchange.hpp"

namespace dist::vi {

// What one backup tells of the whole model.
struct Residual {
  mdp::Interval change;     // of TV - V; under the total criterion, with 0 included
  mdp::Interval backed_up;  // of TV
  double rounding = 0;      // how far either may be from its exact value
  double value_sum = 0;     // of V
  double switched = 0;      // the fraction of states that took another action
};

// The current values V of a model of costs, and their last backup. Methods may write anything
// finite to values(): the bounds depend on the next backup alone.
class Iterate {
 public:
  Iterate(Exchange& exchange, Criterion criterion, double discount);

  Exchange& exchange() { return exchange_; }
  Criterion criterion() const { return criterion_; }
  double discount() const { return discount_; }
  double relative_rounding() const { return relative_rounding_; }

  // Added to every cost.
  double surcharge() const { return surcharge_; }
  void set_surcharge(double surcharge) { surcharge_ = surcharge; }

  std::span<double> values() {
    return std::span{slots_}.subspan(exchange_.slots().first_own, exchange_.model().states());
  }
  Scratch<double>& slots() { return slots_; }
  std::span<const double> backed_up() const { return bellman_.backed_up(); }
  std::span<const Index> policy() const { return bellman_.policy(); }
  std::vector<Index> actions() const;

  // Collective.
  Residual back_up();
  // Reads stale copies of other ranks' values, and proves nothing.
  void back_up_locally();
  // V += step * (TV - V) + shift
  void advance(double step, double shift);

  // Collective. A given range of residuals as the criterion measures it. Adding a constant to all
  // values changes nothing, except under the total criterion.
  mdp::Interval measure(mdp::Interval mine);

 private:
  Exchange& exchange_;
  Criterion criterion_;
  double discount_;
  double surcharge_ = 0;
  double relative_rounding_;
  mdp::Bellman bellman_;
  Scratch<double> slots_;
  Scratch<double> last_read_;  // the block's values at the last backup
  double last_rounding_ = 0;   // infinite if that backup's leads cannot be trusted
};

}  // namespace dist::vi
