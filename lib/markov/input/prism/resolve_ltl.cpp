#include <fmt/core.h>

#include "markov/input/prism/parser.hpp"
#include "markov/input/prism/scope.hpp"

namespace dist::prism {
namespace {

using logic::Ltl;

// The condition under G F or F G, whose two letters may repeat; or null.
const Syntax* recurring_condition(const Syntax& path, char& inner) {
  const auto is_endless = [](const Syntax& node) {
    return node.form == Form::path && (node.letter == 'F' || node.letter == 'G') &&
           !node.operands[2] && !node.operands[3];
  };
  const Syntax* node = &path;
  bool alternates = false;
  for (; is_endless(*node); node = node->operands[1].get()) {
    inner = node->letter;
    alternates = alternates || inner != path.letter;
  }
  return alternates && !is_temporal(*node) ? node : nullptr;
}

}  // namespace

bool is_temporal(const Syntax& expr) {
  if (expr.form == Form::path) return true;
  return (expr.form == Form::operation || expr.form == Form::call) &&
         std::ranges::any_of(expr.operands, [](const SyntaxPtr& one) { return is_temporal(*one); });
}

void Scope::resolve_sequence(const Syntax& path, Query& query, std::vector<ExprPtr>& operands) {
  Ltl formula;
  add_ltl(path, false, formula, operands);
  if (query.rewards != Query::no_rewards && !formula.is_co_safe(formula.root())) {
    fail(path.at, "a reward needs an LTL formula that is co-safe, and this one is not",
         "write it with X, F and U, and negate only conditions");
  }
  if (!formula.is_supported(formula.root())) {
    refuse_property(path.at,
                    "LTL formulas other than safe and co-safe ones, G F and F G of a condition, "
                    "and Boolean combinations of these");
  }
  query.kind = Query::Kind::sequence;
  query.formula = std::make_shared<const Ltl>(std::move(formula));
}

Ltl::Node Scope::ltl_atom(const Syntax& condition, bool is_negated,
                          std::vector<ExprPtr>& operands) {
  ExprPtr resolved = resolve(condition, Type::boolean, "a path's condition");
  for (; resolved->op == Op::logical_not; is_negated = !is_negated)
    resolved = ExprPtr(resolved->operands[0]);
  const std::span atoms = std::span(operands).subspan(Query::first_atom);
  const auto same = std::ranges::find_if(atoms, [&](const ExprPtr& atom) {
    return atom == resolved || (!atom->needs_checker && is_same_condition(*atom, *resolved));
  });
  const Ltl::Node node{.atom = static_cast<int>(same - atoms.begin()), .is_negated = is_negated};
  if (node.atom == Ltl::most_atoms) {
    fail(condition.at, fmt::format("the formula has over {} conditions", Ltl::most_atoms),
         "join some of them, or split the formula");
  }
  if (same == atoms.end()) operands.push_back(std::move(resolved));
  return node;
}

int Scope::add_ltl(const Syntax& path, bool is_negated, Ltl& formula,
                   std::vector<ExprPtr>& operands) {
  using enum Ltl::Kind;
  constexpr std::size_t most_nodes = 10'000;  // each <=> doubles its operands
  if (formula.nodes.size() > most_nodes)
    fail(path.at, "this LTL formula is too long", "split it, or write it with fewer <=>");
  if (!is_temporal(path)) return formula.add(ltl_atom(path, is_negated, operands));
  const auto operand = [&](std::size_t k, bool flips = false) {
    return add_ltl(*path.operands[k], is_negated != flips, formula, operands);
  };
  const auto join = [&](bool needs_all, std::vector<int> parts) {
    return formula.add({needs_all != is_negated ? all : any, std::move(parts)});
  };
  if (path.form != Form::path) {
    if (path.op == Op::logical_not) return operand(0, true);
    if (path.op == Op::implies) return join(false, {operand(0, true), operand(1)});
    if (path.op == Op::iff) {
      return join(false, {join(true, {operand(0), operand(1)}),
                          join(true, {operand(0, true), operand(1, true)})});
    }
    if (path.op != Op::all && path.op != Op::any)
      fail(path.at, "this cannot take a path formula", "join those with !, &, |, => or <=>");
    std::vector<int> parts(path.operands.size());
    for (std::size_t k = 0; k < parts.size(); ++k) parts[k] = operand(k);
    return join(path.op == Op::all, std::move(parts));
  }

  char inner = 0;
  if (const Syntax* condition = recurring_condition(path, inner)) {
    Ltl::Node node = ltl_atom(*condition, is_negated, operands);
    node.kind = (inner == 'F') != is_negated ? often : persists;
    return formula.add(std::move(node));
  }
  Query bounds;
  resolve_bounds(path, bounds);
  if (path.letter == 'X') {
    if (path.operands[2] || path.operands[3]) fail(path.at, "X takes no bound", "write F=k");
    return formula.add({next, {operand(1)}});
  }
  if (type_ == ModelType::ctmc && bounds.is_bounded())
    refuse_property(path.at, "time bounds within LTL formulas");
  if (bounds.wait + bounds.duration.value_or(0) > Ltl::most_steps)
    fail(path.at, "within an LTL formula, a bound is at most 100,000 steps",
         "count them in a variable of the model");
  const bool is_until = path.letter == 'F' || path.letter == 'U';
  Ltl::Node node{.kind = is_until != is_negated ? until : release,
                 .wait = static_cast<std::int64_t>(bounds.wait),
                 .duration = bounds.duration};
  if (path.letter == 'W') {
    // As in PRISM, a W b is !((a & !b) U (!a & !b)). Until a wait is over, a may have failed.
    const int ends = node.wait > 0 ? join(false, {operand(0, true), operand(1)}) : operand(1);
    node.operands = {ends, join(false, {operand(0), operand(1)})};
  } else {
    node.operands = {
        path.operands[0] ? operand(0) : formula.add({.is_negated = node.kind == release}),
        operand(1)};
  }
  return formula.add(std::move(node));
}

}  // namespace dist::prism
