#pragma once

#include <list>
#include <map>

#include "markov/logic/labelled_model.hpp"
#include "markov/solve/transient/curve.hpp"

namespace dist::markov {

// The bounded operators of some properties that are asked of the initial states only. Those that
// differ in nothing but the length of their last stage share a curve, and so one pass.
class Curves {
 public:
  // Collective.
  explicit Curves(const logic::LabelledModel& model);

  void add(const logic::Expr& property);
  // Null unless the operator was added as such.
  Curve* of(const logic::Expr& query) const;
  // Of an operator that has a curve: the first reward bound's limit for each length, if it has one.
  std::span<const logic::ExprPtr> limits_of(const logic::Expr& query) const {
    return curves_.at(&query)->limits;
  }
  // Whether the operands count only in the initial states, if the expression does.
  bool keeps_to_initial_states(const logic::Expr& expr) const;
  // Ascending, of this rank.
  std::span<const Index> initial_states() const { return initial_; }

 private:
  struct Family {
    const logic::Expr* first;
    Curve curve;
    std::vector<logic::ExprPtr> limits;
  };

  std::vector<Index> initial_;
  bool has_init_label_;  // which is not the name of another state
  std::size_t most_points_;
  std::list<Family> families_;
  std::map<const logic::Expr*, Family*> curves_;
};

// The steps, or the time, that an operator lets pass last; it is solved backwards. Under
// reward bounds, the first of them.
inline double last_stage_of(const logic::Query& query) {
  if (!query.reward_bounds.empty()) return query.reward_bounds[0].limit->value;
  return query.wait > 0 ? query.wait : query.duration.value_or(0);
}

}  // namespace dist::markov
