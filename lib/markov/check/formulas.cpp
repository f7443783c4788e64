#include "markov/check/formulas.hpp"

#include <cmath>

#include "markov/check/ctl.hpp"
#include "markov/logic/intervals.hpp"
#include "markov/logic/precise.hpp"
#include "markov/solve/types.hpp"

namespace dist::markov {

using logic::Op;
using logic::Query;
using logic::undecided;

const Formulas::Node& Formulas::prepare(const logic::Expr& expr, bool is_for_initial_states,
                                        std::span<Index> policy) {
  Curve* curve = is_for_initial_states ? curves_->of(expr) : nullptr;
  is_for_initial_states = is_for_initial_states && curves_->keeps_to_initial_states(expr);
  Node& node = nodes_[{&expr, is_for_initial_states || curve != nullptr}];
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
  if (expr.op == Op::query && !is_known) node.table = solve_query(node, curve, policy);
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

Buffer<Bounds> Formulas::solve(const Question& question, std::span<Index> policy) {
  if (question.query.is_ctl) return decide_ctl(model_.graph, question);
  Buffer<Bounds> values;
  try {
    if (question.curve != nullptr) question.curve->margin = 1;
    values = answer(comm_, model_, question, context_, policy);
    if (question.curve != nullptr) {
      question.curve->margin = context_.margin;
      question.curve->has_used_margin = context_.has_used_margin;
    }
  } catch (const AgreedError& error) {
    // A cap that the user has lowered limits all work.
    if (error.status() != ExitStatus::not_converged ||
        context_.max_sweeps < Options{}.max_iterations)
      throw;
    auto exact = answer_exactly(comm_, model_, question, context_, policy);
    if (!exact) throw;
    return std::move(*exact);
  }
  const auto is_wide = [](Bounds value) { return value.width() > 0; };
  if (may_use_fractions_ && model_.graph.group().any(std::ranges::any_of(values, is_wide))) {
    if (auto exact = answer_exactly(comm_, model_, question, context_, policy))
      return std::move(*exact);
  }
  return values;
}

Buffer<Bounds> Formulas::solve_query(const Node& node, Curve* curve, std::span<Index> policy) {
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
  if (!model_.graph.group().any(!left.possible.empty() || !right.possible.empty()))
    return solve({query, left.certain, right.certain, rewards, curve}, policy);
  Buffer<Bounds> values = solve({query, left.certain, right.certain, rewards}, policy);

  // Every operator is monotone in its operands, so the truth lies between the two extremes.
  const auto most = [](const States& states) {
    return states.possible.empty() ? states.certain : states.possible;
  };
  const Buffer<Bounds> other = solve({query, most(left), most(right), rewards}, {});
  std::ranges::transform(values, other, values.begin(),
                         [](Bounds a, Bounds b) { return hull(a, b); });
  return values;
}

}  // namespace dist::markov
