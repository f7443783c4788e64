#include <cmath>

#include "markov/solve/certificates/criteria.hpp"
#include "markov/solve/loop.hpp"

namespace dist::markov {
namespace {

// With d = TV - V and k = discount / (1 - discount), V* lies between TV + k min d and
// TV + k max d (MacQueen's bounds). The answer is the midpoint, TV + shift.
class Discounted final : public Rule {
 public:
  Discounted(Session& session, Iterate& iterate)
      : session_(session), iterate_(iterate), discount_(iterate.equation().discount) {}

  Verdict judge(const Residual& residual) override {
    const double horizon = 1 / (1 - discount_);
    const double radius = discount_ * horizon * residual.change.width() / 2;
    shift_ = discount_ * horizon * residual.change.middle();
    magnitude_ =
        Interval{residual.backed_up.low + shift_, residual.backed_up.high + shift_}.magnitude();
    rounding_ =
        horizon * std::max(residual.rounding, iterate_.relative_rounding() * (magnitude_ + radius));
    bound_ = radius + rounding_;
    if (!std::isfinite(bound_)) {
      shift_ = magnitude_ = 0;
      rounding_ = bound_ = infinity;
    }
    target_ = session_.target_for(magnitude_);
    return {bound_, target_, bound_ <= target_ ? std::optional{Stop::converged} : std::nullopt};
  }

  std::optional<Stop> advance(const Residual& residual, Chooser& chooser) override {
    // The rounding of values far larger than the answer would be taken for a limit of precision.
    if (residual.backed_up.magnitude() > 4 * (magnitude_ + bound_)) {
      iterate_.advance(1, shift_);
      return std::nullopt;
    }
    // Where the target is out of reach, go on while the bound is more than twice the best possible.
    const double radius = target_ > 1.1 * rounding_ ? target_ - rounding_ : rounding_;
    const double wanted = 2 * radius * (1 - discount_) / discount_;
    if (residual.change.width() > wanted && chooser.improve(residual, wanted)) return std::nullopt;
    return Stop::precision_limit;
  }

  Solution finish(Stop stop) override {
    const Block& block = iterate_.block();
    iterate_.advance(1, shift_);
    for (const Index state : block.all_states()) {
      if (block.is_absorbing(state)) {
        iterate_.values()[state] = block.least_cost(state) / (1 - discount_);
      }
    }
    iterate_.update_policy();  // for the values as written
    return session_.finish(stop, session_.table_of(iterate_.values(), iterate_.actions()));
  }

 private:
  Session& session_;
  Iterate& iterate_;
  double discount_;
  double shift_ = 0;
  double magnitude_ = 0;  // of the answer
  double rounding_ = 0;   // the part of the bound that no iteration removes
  double bound_ = 0;
  double target_ = 0;
};

}  // namespace

Solution solve_discounted(Session& session, const Block& block) {
  Iterate iterate(block, {.discount = session.problem().discount}, session.options().thresholds);
  Discounted rule(session, iterate);
  return run_loop(session, iterate, rule, session.load_start(iterate));
}

}  // namespace dist::markov
