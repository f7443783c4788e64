#include "markov/check/multi/aims.hpp"

#include <fmt/core.h>

#include "markov/check/formulas.hpp"
#include "markov/logic/precise.hpp"

namespace dist::markov::multi {
namespace {

Aim::Limit limit_of(const logic::Query& query) {
  const logic::Exact exact = sum_exactly(std::array{logic::Share{query.threshold.get()}}, nullptr);
  Aim::Limit limit{exact.fraction, exact.fraction,
                   query.relation == logic::Op::less || query.relation == logic::Op::greater};
  if (!exact.is_rational()) {
    limit.low = lower_bound_of(*query.threshold, nullptr);
    limit.high = upper_bound_of(*query.threshold, nullptr);
  }
  return query.maximize ? Aim::Limit{-limit.high, -limit.low, limit.is_strict} : limit;
}

// The objective's formula over `conditions`, which gains those that are new.
logic::Ltl over_shared_atoms(const logic::Expr& objective,
                             std::vector<const logic::Expr*>& conditions) {
  logic::Ltl formula = *objective.query->formula;
  for (logic::Ltl::Node& node : formula.nodes) {
    if (node.atom == logic::Ltl::always) continue;
    const logic::Expr* own = objective.operands[logic::Query::first_atom + node.atom].get();
    const auto same = std::ranges::find_if(conditions, [&](const logic::Expr* other) {
      return other == own || (!own->needs_checker && is_same_condition(*other, *own));
    });
    node.atom = static_cast<int>(same - conditions.begin());
    if (node.atom == logic::Ltl::most_atoms) {
      throw AgreedError(
          InputError(own->at.text(),
                     fmt::format("the objectives have over {} conditions", logic::Ltl::most_atoms),
                     "join some of them"));
    }
    if (same == conditions.end()) conditions.push_back(own);
  }
  return formula;
}

}  // namespace

std::optional<Aims> aims_of(const logic::LabelledModel& model, const logic::Expr& property,
                            const Tolerance& tolerance, SolverContext& context) {
  const mpq_class rare(1, 100);
  Aims aims;
  std::vector<const logic::Expr*> conditions;
  for (const logic::ExprPtr& objective : property.operands) {
    Aim& aim = aims.list.emplace_back(Aim{objective.get()});
    if (aim.query().relation) aim.limit = limit_of(aim.query());
    aim.is_gain = aim.is_probability() ? aim.limit && int{!aim.maximize()} - aim.limit->low < rare
                                       : aim.maximize();
    if (!aim.query().formula) continue;
    aim.formula = Bits{1} << aims.formulas.size();
    const logic::Ltl formula = over_shared_atoms(*objective, conditions);
    aims.formulas.push_back(aim.is_probability() && !aim.maximize() ? formula.negation() : formula);
  }

  Group& group = model.graph.group();
  const auto decide = [&](bool may_use_fractions) {
    Formulas formulas(group.comm(), model, context, may_use_fractions, nullptr);
    aims.atoms.clear();
    bool is_open = false;
    for (const logic::Expr* condition : conditions) {
      Formulas::States states = formulas.states_where(formulas.prepare(*condition));
      is_open = is_open || !states.possible.empty();
      aims.atoms.push_back(std::move(states.certain));
    }
    return !group.any(is_open);
  };
  context.allows_absolute_bounds = false;
  if (narrow_down(group, tolerance, context, [&] { return decide(false) ? 0 : infinity; }) ||
      (suits_fractions(model) && decide(true)))
    return aims;
  return std::nullopt;
}

}  // namespace dist::markov::multi
