#include "markov/check/partial.hpp"

namespace dist::markov {

bool suits_a_part(const logic::Expr& property) {
  if (!property.needs_checker) return property.is_literal();
  return property.op == logic::Op::query && !property.is_ctl() &&
         property.query->kind == logic::Query::Kind::until && property.query->wait == 0 &&
         !property.operands[0]->needs_checker && !property.operands[1]->needs_checker;
}

Answer check_in_part(Comm& comm, const logic::LabelledModel& model, const logic::Expr& property,
                     const Tolerance& tolerance, SolverContext& context) {
  using logic::Op;
  const auto check = [&](const logic::Expr& asked) {
    Curves curves(model);
    curves.add(asked);
    Tolerance tighter{tolerance.relative / 4, tolerance.absolute};
    if (tighter.absolute) *tighter.absolute /= 4;
    return check_property(comm, model, asked, tighter, context, &curves);
  };
  Answer lost = check(property);
  if (property.is_literal()) return lost;
  const bool is_number = property.type != logic::Type::boolean;
  const bool maximize = property.query->maximize;
  // No policy does better, so no other choice or state matters.
  if (is_number && maximize != property.query->negated &&
      lost.bounds == exactly(maximize ? 1 : 0)) {
    return lost;
  }

  logic::Expr hopeful = property;
  const logic::ExprPtr beyond =
      logic::make({.op = Op::label, .name = logic::LabelledModel::unexplored_label});
  hopeful.operands[1] =
      make(Op::any, {}, {property.operands[1], make(Op::all, {}, {beyond, property.operands[0]})});
  const Answer won = check(*logic::make(std::move(hopeful)));
  Bounds bounds = hull(lost.bounds, won.bounds);
  if (model.has_first_choices_only) {
    bounds = !is_number ? Bounds{0, 1} : maximize ? Bounds{bounds.low, 1} : Bounds{0, bounds.high};
  }
  // The values 0 and 1 are given exactly.
  const bool is_inside = bounds.low > 0 && bounds.high < 1;
  const double value = representative(bounds);
  const double error = std::max(bounds.high - value, value - bounds.low);
  const bool is_settled =
      bounds.width() == 0 || (is_inside && 2 * error <= tolerance.widest(value));
  return {bounds, is_settled ? std::optional(value) : std::nullopt};
}

}  // namespace dist::markov
