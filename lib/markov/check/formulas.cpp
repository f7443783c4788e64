#include "markov/check/formulas.hpp"

#include <cmath>

#include "markov/check/controlled.hpp"
#include "markov/check/ctl.hpp"
#include "markov/check/sequences.hpp"
#include "markov/logic/intervals.hpp"
#include "markov/logic/precise.hpp"

namespace dist::markov {

using logic::Op;
using logic::Query;
using logic::undecided;

const Formulas::Node& Formulas::prepare(const logic::Expr& expr, bool is_for_initial_states,
                                        std::span<Index> policy) {
  Curve* curve = is_for_initial_states ? curves_->of(expr) : nullptr;
  const bool starts_at_initial_states = is_for_initial_states && expr.op == Op::query;
  is_for_initial_states = is_for_initial_states && curves_->keeps_to_initial_states(expr);
  // An operator that builds states of its own builds only those that the initial ones reach.
  const bool is_partial =
      curve != nullptr || (starts_at_initial_states && expr.query->builds_states());
  Node& node = nodes_[{&expr, is_for_initial_states || is_partial}];
  if (std::exchange(node.expr, &expr) != nullptr) return node;
  if (!expr.needs_checker) {
    node.term = terms_.compile(expr);
    if (expr.type != logic::Type::real) return node;
    node.low = terms_.compile(expr, logic::lower_bound_of);
    node.high = terms_.compile(expr, logic::upper_bound_of);
    return node;
  }
  const bool is_known = curve != nullptr && curve->margin <= context_.margin;
  for (const logic::ExprPtr& operand :
       std::span{expr.operands}.first(is_known ? 0 : expr.operands.size())) {
    const bool is_printed = expr.is_print() && node.operands.empty();
    node.operands.push_back(
        &prepare(*operand, is_for_initial_states, is_printed ? policy : std::span<Index>()));
  }
  if (expr.op == Op::label) node.label = &model_.labels.at(expr.name);
  if (expr.op == Op::query && !is_known)
    node.table = solve_query(node, curve, starts_at_initial_states, policy);
  if (expr.op == Op::filter && !expr.is_print()) node.table = apply_filter(node);
  if (curve != nullptr && curve->margin <= context_.margin) {
    node.of_initial_states = curve->after(last_stage_of(*expr.query));
    context_.has_used_margin |= curve->has_used_margin;
  }
  return node;
}

Bounds Formulas::value(const Node& node, Index state) const {
  if (node.low) return {(*node.low)(model_.state(state)), (*node.high)(model_.state(state))};
  if (node.term) return exactly((*node.term)(model_.state(state)));
  if (node.of_initial_states) {
    const std::span<const Index> initial = curves_->initial_states();
    return (*node.of_initial_states)[std::ranges::lower_bound(initial, state) - initial.begin()];
  }
  const logic::Expr& expr = *node.expr;
  const auto operand = [&](std::size_t k) { return value(*node.operands[k], state); };
  if (expr.is_print()) return operand(0);
  switch (expr.op) {
    case Op::query:
    case Op::filter: return node.table[node.table.size() == 1 ? 0 : state];
    case Op::label: return exactly((*node.label)[state] ? 1 : 0);
    default: return enclose_operator(expr, operand);
  }
}

// `possible` stays empty if the condition is decided everywhere.
Formulas::States Formulas::states_where(const Node& condition) const {
  const Index count = model_.graph.states();
  States states;
  states.certain.assign(count, condition.expr->value != 0 ? 1 : 0);
  if (condition.expr->is_literal()) return states;
  std::vector<Index> doubtful;
  model_.for_states([&](Index state) {
    const Bounds truth = value(condition, state);
    states.certain[state] = truth.low != 0 ? 1 : 0;
    if (truth == undecided) doubtful.push_back(state);
  });
  if (!doubtful.empty()) states.possible = states.certain;
  for (const Index state : doubtful) states.possible[state] = 1;
  return states;
}

Buffer<Bounds> Formulas::solve_query(const Node& node, Curve* curve, bool is_for_initial_states,
                                     std::span<Index> policy) {
  const Query& query = *node.expr->query;
  std::vector<double> of_states;
  std::span<const double> rewards;
  if (query.rewards >= 0 && query.kind == Query::Kind::instant) {
    const auto reward_in = model_.origin.state_rewards(query.rewards);
    of_states.resize(model_.graph.states());
    model_.for_states([&](Index state) { of_states[state] = reward_in(state); });
    rewards = of_states;
  } else if (query.rewards >= 0) {
    rewards = model_.rewards.at(query.rewards);
  }
  const States left = states_where(*node.operands[0]), right = states_where(*node.operands[1]);
  Question question{query,
                    left.certain,
                    right.certain,
                    rewards,
                    curve,
                    wants_policy(node) ? controller_ : nullptr,
                    is_for_initial_states};
  if (curve != nullptr) question.limits = curves_->limits_of(*node.expr);
  if (query.kind == Query::Kind::sequence) return solve_sequence(node, question);
  require_actions(model_, question);
  const auto solve = [&](std::span<Index> rows) {
    if (query.is_ctl) return decide_ctl(model_.graph, question);
    return solve_question(model_, question, context_, may_use_fractions_, rows);
  };
  if (!model_.graph.group().any(!left.possible.empty() || !right.possible.empty()))
    return solve(policy);
  question.curve = nullptr;
  Buffer<Bounds> values = solve(policy);

  // Every operator is monotone in its operands, so the truth lies between the two extremes.
  if (!left.possible.empty()) question.left = left.possible;
  if (!right.possible.empty()) question.right = right.possible;
  question.controller = nullptr;
  const Buffer<Bounds> other = solve({});
  std::ranges::transform(values, other, values.begin(),
                         [](Bounds a, Bounds b) { return hull(a, b); });
  return values;
}

// A formula need not be monotone in its atoms, so an undecided one leaves all of it open.
Buffer<Bounds> Formulas::solve_sequence(const Node& node, const Question& question) {
  std::vector<std::vector<std::uint8_t>> atoms;
  bool is_open = false;
  for (const Node* atom : std::span(node.operands).subspan(Query::first_atom)) {
    States states = states_where(*atom);
    is_open = is_open || !states.possible.empty();
    atoms.push_back(std::move(states.certain));
  }
  if (!model_.graph.group().any(is_open))
    return answer_sequence(model_, question, atoms, context_, may_use_fractions_);
  const bool is_reward = question.query.rewards != Query::no_rewards && !question.query.relation;
  Buffer<Bounds> unknown(model_.graph.states(), Bounds{0, is_reward ? infinity : 1});
  return unknown;
}

}  // namespace dist::markov
