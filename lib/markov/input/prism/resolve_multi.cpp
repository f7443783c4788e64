#include <fmt/core.h>

#include <cmath>

#include "markov/input/prism/parser.hpp"
#include "markov/input/prism/scope.hpp"
#include "markov/logic/automaton.hpp"

namespace dist::prism {
namespace {

// Gives an operator of one step, of U or of a bounded C the formula that says the same.
void turn_to_sequence(Query& query, std::vector<ExprPtr>& operands) {
  using logic::Ltl;
  Ltl formula;
  const auto atom = [&](std::size_t operand) {
    if (operands[operand]->is_literal())
      return formula.add({.is_negated = operands[operand]->value == 0});
    operands.push_back(ExprPtr(operands[operand]));
    return formula.add({.atom = static_cast<int>(operands.size()) - Query::first_atom - 1});
  };
  const auto steps = [](double count) { return static_cast<std::int64_t>(count); };
  if (query.kind == Query::Kind::next) {
    formula.add({Ltl::Kind::next, {atom(1)}});
  } else {
    Ltl::Node until{.kind = Ltl::Kind::until, .operands = {atom(0), atom(1)}};
    // The rewards of C<=k are those until F=k true holds.
    const bool counts_steps = query.kind == Query::Kind::cumulative;
    until.wait = steps(counts_steps ? query.duration.value() : query.wait);
    if (query.duration) until.duration = counts_steps ? 0 : steps(*query.duration);
    formula.add(std::move(until));
  }
  query.formula = std::make_shared<const Ltl>(query.negated ? formula.negation() : formula);
  query.kind = Query::Kind::sequence;
  query.negated = false;
  query.wait = 0;
  query.duration.reset();
}

}  // namespace

ExprPtr Scope::resolve_objective(const Syntax& expr, const std::string& text) {
  if (expr.form != Form::query || expr.letter == 'A' || expr.letter == 'E') {
    fail(expr.at, "multi takes only P, R and T operators",
         R"(write each objective as in Pmax=? [ F "goal" ] or R<=10 [ C ])");
  }
  const Syntax& path = *expr.operands[0];
  const char of_rewards = expr.letter != 'P' && path.form == Form::path ? path.letter : ' ';
  if (expr.letter == 'S' || of_rewards == 'S')
    refuse_property(expr.at, "long-run objectives within multi");
  if (of_rewards == 'I') refuse_property(expr.at, "instantaneous rewards within multi");

  Expr objective = *resolve_query(expr);
  Query query = *objective.query;
  if (!query.reward_bounds.empty()) refuse_property(expr.at, "reward bounds within multi");
  if (type_ == ModelType::ctmc && query.is_bounded())
    refuse_property(expr.at, "time bounds within multi");
  if (query.wait + query.duration.value_or(0) > logic::Ltl::most_steps) {
    fail(expr.at, "within multi, a bound is at most 100,000 steps",
         "count them in a variable of the model");
  }
  if (query.relation && !std::isfinite(query.threshold->value))
    fail(expr.at, "this threshold is infinite", "give a number, or leave the objective out");
  // A threshold is to be met by some policy, and not by all.
  query.maximize = query.relation ? query.relation == Op::greater || query.relation == Op::at_least
                                  : expr.maximize.value_or(true);
  const bool is_total = query.kind == Query::Kind::cumulative && !query.duration;
  if (!query.formula && !is_total) turn_to_sequence(query, objective.operands);
  objective.name = text;
  objective.query = std::make_shared<const Query>(std::move(query));
  return make(std::move(objective));
}

ExprPtr Scope::resolve_multi(const Syntax& expr) {
  constexpr int most_objectives = logic::Automaton::most_formulas;
  if (expr.operands.size() > most_objectives) {
    fail(expr.at, fmt::format("multi has over {} objectives", most_objectives),
         "join some of them, or leave some out");
  }
  std::vector<ExprPtr> objectives;
  int asked = 0;
  for (const SyntaxPtr& operand : expr.operands) {
    objectives.push_back(resolve_objective(*operand->operands[0], operand->name));
    asked += objectives.back()->query->relation ? 0 : 1;
  }
  if (asked > 2) {
    fail(expr.at, "Pareto fronts of three or more objectives are not supported",
         "keep two =?, and give the others thresholds");
  }
  return make({.op = Op::multi,
               .at = expr.at,
               .operands = std::move(objectives),
               .type = asked == 0 ? Type::boolean : Type::real});
}

}  // namespace dist::prism
