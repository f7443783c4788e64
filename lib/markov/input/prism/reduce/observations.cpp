#include "markov/input/prism/reduce/observations.hpp"

namespace dist::prism {
namespace {

bool is_init_label(const Expr& expr) { return expr.op == Op::label && expr.name == "init"; }

bool observe(const Expr& expr, Observations& seen) {
  if (!expr.needs_checker) {
    if (!expr.is_literal()) seen.formulas.insert(&expr);
    return true;
  }
  if (expr.is_ctl() || is_init_label(expr)) return false;
  if (expr.op == Op::filter) {
    if (expr.name != "min" && expr.name != "max" && expr.name != "forall" && expr.name != "exists")
      return false;
    if (is_init_label(*expr.operands[1])) return observe(*expr.operands[0], seen);
  }
  if (expr.op == Op::query && expr.query->rewards >= 0) seen.rewards.insert(expr.query->rewards);
  for (const int structure :
       expr.op == Op::query ? expr.query->summed_rewards() : std::vector<int>())
    seen.rewards.insert(structure);
  return std::ranges::all_of(expr.operands, [&](auto& operand) { return observe(*operand, seen); });
}

}  // namespace

std::optional<Observations> observations_of(std::span<const Property> properties) {
  Observations seen;
  const auto is_fit = [&](const Property& property) { return observe(*property.expr, seen); };
  return std::ranges::all_of(properties, is_fit) ? std::optional(seen) : std::nullopt;
}

}  // namespace dist::prism
