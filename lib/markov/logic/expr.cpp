#include "markov/logic/expr.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "markov/logic/exact.hpp"

namespace dist::logic {

ExprPtr make(Expr expr) {
  expr.needs_checker = expr.op >= Op::label;
  expr.depth = 0;
  expr.size = 1;
  for (const ExprPtr& operand : expr.operands) {
    if (operand->op == Op::multi)
      fail(operand->at, "multi cannot be a part of another formula", "ask it by itself");
    expr.needs_checker |= operand->needs_checker;
    expr.depth = std::max(expr.depth, operand->depth);
    expr.size += operand->size;
  }
  int depth = expr.depth++;
  const Nesting check(depth, expr.at);
  if (expr.size > max_expression_size) {
    fail(expr.at,
         fmt::format("with its formulas expanded, this expression has over {} terms",
                     format_count(max_expression_size)),
         "use formulas less often within each other");
  }
  return std::make_shared<const Expr>(std::move(expr));
}

ExprPtr make(Op op, const Position& at, std::vector<ExprPtr> operands) {
  return make({.op = op, .at = at, .operands = std::move(operands)});
}

ExprPtr literal(Type type, double value, const Position& at) {
  return make({.at = at, .type = type, .value = value});
}

std::vector<int> Query::summed_rewards() const {
  std::vector<int> structures;
  if (rewards >= 0 && kind != Kind::instant) structures.push_back(rewards);
  for (const RewardBound& bound : reward_bounds) {
    if (bound.rewards >= 0) structures.push_back(bound.rewards);
  }
  return structures;
}

bool is_same_node(const Expr& a, const Expr& b) {
  return std::tie(a.op, a.type, a.name, a.value) == std::tie(b.op, b.type, b.name, b.value) &&
         (a.exact && b.exact ? a.exact->fraction == b.exact->fraction : a.exact == b.exact);
}

bool is_same_condition(const Expr& a, const Expr& b) {
  return is_same_node(a, b) && std::ranges::equal(a.operands, b.operands, [](auto& x, auto& y) {
           return x == y || is_same_condition(*x, *y);
         });
}

std::string_view name_of(Type type) {
  if (type == Type::boolean) return "a Boolean";
  return type == Type::integer ? "an integer" : "a real number";
}

}  // namespace dist::logic
