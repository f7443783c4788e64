#include <fmt/core.h>

#include "markov/input/prism/parser.hpp"
#include "markov/input/prism/scope.hpp"
#include "markov/logic/exact.hpp"
#include "markov/logic/precise.hpp"
#include "markov/model/rates.hpp"

namespace dist::prism {
namespace {

ExprPtr negation(const ExprPtr& expr) { return typed(Op::logical_not, expr->at, {expr}); }

// A condition, or one temporal operator on conditions, or the negation of either.
bool is_simple_path(const Syntax& path) {
  if (path.op == Op::logical_not) return is_simple_path(*path.operands[0]);
  if (path.form != Form::path) return !is_temporal(path);
  return !(path.operands[0] && is_temporal(*path.operands[0])) && !is_temporal(*path.operands[1]);
}

}  // namespace

ExprPtr Scope::resolve_query(const Syntax& expr) {
  Query query{.maximize = expr.maximize.value_or(false), .relation = expr.relation};
  std::vector<ExprPtr> operands(2, literal(Type::boolean, 1, expr.at));
  const Syntax& path = *expr.operands[0];
  query.is_ctl = expr.letter == 'A' || expr.letter == 'E';
  if ((expr.letter == 'P' || query.is_ctl) && !is_simple_path(path)) {
    resolve_sequence(path, query, operands);
  } else if (expr.letter == 'P' || query.is_ctl) {
    resolve_path(path, query, operands);
  } else if (expr.letter == 'S') {
    query.kind = Query::Kind::long_run;
    operands[1] = resolve(path, Type::boolean, "the operand of S");
  } else {
    query.rewards = rewards_of(expr);
    resolve_reward_path(path, query, operands);
  }

  const bool is_chain = type_ != ModelType::mdp || has_policy_;
  if (query.is_ctl) {
    query.maximize = expr.letter == 'E';
    if (query.is_bounded()) {
      fail(path.at, "A and E take X, F, G, U, W or R, without a bound",
           "for a bound, ask P<=0 [ ... ] whether no path does this, or P>=1 whether all do");
    }
  } else if (query.relation) {
    query.threshold = constant(*expr.operands[1], Type::real, "a threshold");
    const double low = lower_bound_of(*query.threshold, nullptr),
                 high = upper_bound_of(*query.threshold, nullptr);
    if (query.rewards == Query::no_rewards && !(0 <= low && high <= 1)) {
      fail(expr.operands[1]->at,
           fmt::format("the threshold {} is no probability", low < 0 ? low : high),
           "give a number from 0 to 1");
    }
    if (std::isnan(low)) fail(expr.operands[1]->at, "the threshold is not a number", "avoid 0/0");
    // The bound must hold under every policy.
    if (!expr.maximize.has_value())
      query.maximize = query.relation == Op::less || query.relation == Op::at_most;
  } else if (!expr.maximize.has_value() && !is_chain) {
    fail(expr.at, "in an mdp this depends on the policy",
         R"(ask for the least or the most, as in Pmin=? or R{"time"}max=?)");
  }
  if (is_chain && !query.is_ctl) query.maximize = true;
  return make({.op = Op::query,
               .at = expr.at,
               .operands = std::move(operands),
               .type = query.relation || query.is_ctl ? Type::boolean : Type::real,
               .query = std::make_shared<const Query>(query)});
}

int Scope::rewards_of(const Syntax& query) {
  std::string structure = query.name.empty() ? "1" : query.name;
  if (const SyntaxPtr& number = query.operands[2]) {
    structure = fmt::format("{}", constant(*number, Type::integer, "a reward structure")->value);
  }
  return query.letter == 'T' ? Query::one_a_step : reward_structure(structure, query.at);
}

// A simple path formula becomes X or U, perhaps negated.
void Scope::resolve_path(const Syntax& path, Query& query, std::vector<ExprPtr>& operands) {
  if (path.op == Op::logical_not) {
    query.negated = !query.negated;
    resolve_path(*path.operands[0], query, operands);
    return;
  }
  ExprPtr& left = operands[0];
  ExprPtr& right = operands[1];
  if (path.form != Form::path) {
    right = resolve(path, Type::boolean, "a path formula");
    if (query.is_ctl) {
      left = literal(Type::boolean, 0, path.at);
    } else {
      query.duration = 0;
    }
    return;
  }
  if (path.operands[0]) left = resolve(*path.operands[0], Type::boolean, "a path's condition");
  right = resolve(*path.operands[1], Type::boolean, "a path's condition");
  const Syntax* reward_bounds = path.reward_bounds();
  reward_bounds != nullptr ? resolve_reward_bounds(*reward_bounds, query)
                           : resolve_bounds(path, query);
  if (path.letter == 'X') {
    if (path.operands[2] || path.operands[3]) fail(path.at, "X takes no bound", "write F=k");
    query.kind = Query::Kind::next;
  } else if (path.letter == 'W') {
    const ExprPtr neither = negation(typed(Op::any, path.at, {left, right}));
    left = typed(Op::all, path.at, {left, negation(right)});
    right = neither;
  } else if (path.letter == 'G' || path.letter == 'R') {
    if (path.letter == 'R') left = negation(left);
    right = negation(right);
  }
  query.negated ^= path.letter == 'W' || path.letter == 'G' || path.letter == 'R';
}

void Scope::resolve_reward_path(const Syntax& path, Query& query, std::vector<ExprPtr>& operands) {
  using enum Query::Kind;
  if (path.letter == 'F' && !path.operands[2] && !path.operands[3] && is_simple_path(path)) {
    query.kind = reach_reward;
    operands[1] = resolve(*path.operands[1], Type::boolean, "the target");
  } else if (path.letter == 'C' || path.letter == 'I' || path.letter == 'S') {
    query.kind = path.letter == 'C' ? cumulative : path.letter == 'I' ? instant : long_run;
    resolve_bounds(path, query);
  } else {
    resolve_sequence(path, query, operands);
  }
}

void Scope::resolve_reward_bounds(const Syntax& list, Query& query) {
  constexpr std::size_t most_bounds = 16;
  if (type_ == ModelType::ctmc || !allows_bounds_) {
    fail(list.at, "reward bounds are not supported in continuous time",
         "ask with a time bound alone, as in F<=t, or without a bound");
  }
  if (list.operands.size() > most_bounds)
    fail(list.at, fmt::format("an operator takes at most {} bounds", most_bounds),
         "leave some out");
  query.kind = Query::Kind::budgeted;
  for (const SyntaxPtr& bound : list.operands) {
    const Syntax& written = *bound->operands[1];
    ExprPtr limit = constant(written, Type::real, "a reward bound");
    const Exact exact = sum_exactly(std::array{Share{limit.get()}}, nullptr);
    if (!std::isfinite(limit->value) || !exact.is_rational() || exact.fraction < 0) {
      fail(written.at, fmt::format("this reward bound is {}", limit->value),
           "give a finite, rational number of 0 or more");
    }
    query.reward_bounds.push_back({rewards_of(*bound), *bound->relation, std::move(limit)});
  }
}

void Scope::resolve_bounds(const Syntax& path, Query& query) {
  if (path.reward_bounds() != nullptr) {
    fail(path.at, "reward bounds are not supported within LTL formulas, or under R and T",
         R"(put them on the only F, G or U of a P, as in Pmax=? [ F{"time"}<=10 "done" ])");
  }
  if (!allows_bounds_ && (path.operands[2] || path.operands[3])) {
    fail(path.at, "time bounds are not supported where a model has both rates and choices",
         "keep one action in each state, or ask without the bound");
  }
  const bool is_time = type_ == ModelType::ctmc;
  // Beside a time, < and <= mean the same.
  const auto resolve_bound = [&](const SyntaxPtr& bound, int if_strict) {
    if (!bound) return literal(Type::integer, 0, path.at);
    if (!is_time) {
      const double count = constant(*bound, Type::integer, "a step bound")->value;
      if (count + (path.is_strict ? if_strict : 0) >= 0)
        return literal(Type::integer, count + (path.is_strict ? if_strict : 0), bound->at);
      fail(bound->at, "this step bound allows no count of steps",
           "give one of 0 or more, or of 1 or more after <");
    }
    ExprPtr time = constant(*bound, Type::real, "a time bound");
    const double value = evaluate_precisely(*time, nullptr);
    const bool may_be_zero = !path.is_strict || if_strict > 0;
    if (markov::is_moderate(value) && (value > 0 || (value == 0 && may_be_zero))) return time;
    fail(bound->at, fmt::format("this time bound is {}", value),
         "give one from 1e-100 to 1e100, or 0 except after <");
  };
  const ExprPtr first = resolve_bound(path.operands[2], 1);
  query.wait = evaluate_precisely(*first, nullptr);
  if (!path.operands[3]) return;
  const ExprPtr last = resolve_bound(path.operands[3], -1);
  query.duration = evaluate_precisely(*typed(Op::subtract, path.at, {last, first}), nullptr);
  if (query.duration < 0) {
    fail(path.at, is_time ? "this range of times is empty" : "this range of steps is empty",
         "write the smaller bound first");
  }
}

ExprPtr Scope::resolve_filter(const Syntax& expr) {
  const std::string& name = expr.name;
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  ExprPtr property = resolve(*expr.operands[0]);
  ExprPtr states = resolve(*expr.operands[1], Type::boolean, "a filter's set of states");
  if (!unfiltered_.empty()) {
    const ExprPtr hidden = make({.op = Op::label, .at = expr.at, .name = unfiltered_});
    states = typed(Op::all, states->at, {states, negation(hidden)});
  }
  if (name == "store") return property;

  Type type = property->type;
  if (is_among({"count", "forall", "exists"})) {
    require_type(*property, Type::boolean, "the operand of " + name, expr.at);
    if (name == "count") type = Type::integer;
  } else if (is_among({"min", "max", "sum", "avg", "range", "argmin", "argmax"})) {
    require_type(*property, Type::real, "the operand of " + name, expr.at);
    if (name == "avg") type = Type::real;
    if (name.starts_with("arg")) type = Type::boolean;
  } else if (!is_among({"first", "state", "print", "printall"})) {
    fail(expr.at, fmt::format("there is no filter {}", name),
         "use min, max, sum, avg, count, forall, exists, first, state, argmin, argmax or print");
  }
  return make({Op::filter, expr.at, {property, states}, name, type});
}

}  // namespace dist::prism
