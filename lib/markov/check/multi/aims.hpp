#pragma once

#include "markov/logic/automaton.hpp"
#include "markov/logic/exact.hpp"
#include "markov/logic/labelled_model.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov::multi {

using Bits = logic::Automaton::Bits;

// One objective of multi(...). Its cost is its value, negated if that is maximised. A run adds up
// an amount that is never negative, and the cost is `offset()` plus that, or minus it for a gain.
struct Aim {
  // The cost must not exceed a number that lies from `low` to `high`.
  struct Limit {
    mpq_class low, high;
    bool is_strict = false;
  };

  const logic::Expr* expr = nullptr;
  // The formula that a run should satisfy, or whose end stops the reward. None under R [ C ].
  Bits formula = 0;
  // A probability adds up its successes if so, and else its failures. Whichever is rare keeps its
  // digits that way.
  bool is_gain = false;
  std::optional<Limit> limit;  // none under =?

  const logic::Query& query() const { return *expr->query; }
  bool maximize() const { return query().maximize; }
  bool is_probability() const { return query().rewards == logic::Query::no_rewards; }
  bool is_strict() const { return limit && limit->is_strict; }
  int offset() const { return is_probability() ? int{is_gain} - int{maximize()} : 0; }
  mpq_class cost_of(const mpq_class& amount) const {
    return is_gain ? mpq_class(offset() - amount) : mpq_class(offset() + amount);
  }
  // As P>=1 and R<=0 do, which the graph can see to.
  bool allows_no_amount() const {
    return !is_gain && limit && !limit->is_strict && limit->low == offset() &&
           limit->high == offset();
  }
};

struct Aims {
  std::vector<Aim> list;
  std::vector<logic::Ltl> formulas;
  std::vector<std::vector<std::uint8_t>> atoms;  // the truth of each in the rank's states
};

// Collective. Empty if a condition has an operator that cannot be decided.
std::optional<Aims> aims_of(const logic::LabelledModel& model, const logic::Expr& property,
                            const Tolerance& tolerance, SolverContext& context);

}  // namespace dist::markov::multi
