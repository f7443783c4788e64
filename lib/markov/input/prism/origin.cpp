#include "markov/input/prism/origin.hpp"

#include "markov/logic/exact.hpp"

namespace dist::prism {
namespace {

// A number that makes each value of the expression whole; 0 if none is evident.
mpz_class denominator_of(const Expr& expr) {
  if (expr.type != Type::real) return 1;
  const auto typed_as = [](const Expr& number) {
    return sum_exactly(std::array{Share{&number}}, nullptr);
  };
  if (expr.is_literal()) {
    const Exact number = typed_as(expr);
    return number.is_rational() ? number.fraction.get_den() : mpz_class(0);
  }
  if (expr.op == Op::divide && expr.operands[1]->is_literal()) {
    const Exact divisor = typed_as(*expr.operands[1]);
    if (divisor.is_rational())
      return denominator_of(*expr.operands[0]) * abs(divisor.fraction.get_num());
  }
  constexpr std::array sums{Op::add, Op::subtract, Op::negate, Op::choose, Op::min, Op::max};
  if (expr.op != Op::multiply && std::ranges::count(sums, expr.op) == 0) return 0;
  mpz_class whole = 1;
  for (const ExprPtr& operand : expr.operands) {
    const mpz_class part = denominator_of(*operand);
    whole = expr.op == Op::multiply ? mpz_class(whole * part) : mpz_class(lcm(whole, part));
    if (whole > 0x1p53) return 0;
  }
  return whole;
}

}  // namespace

LabelledModel ProgramOrigin::model_for(std::span<const Property> properties) {
  LabelledModel model{.graph = space_.graph,
                      .whole = space_.whole,
                      .origin = *this,
                      .exact = this,
                      .words = space_.words,
                      .variables = space_.states};
  model.initial.resize(space_.graph.states());
  for (const Index state : space_.initial_states) model.initial[state] = true;
  const auto is_deadlock = [&](Index state) {
    return successors_.is_deadlock(space_.state(state));
  };
  for (const auto& [name, use] : labels_needed(properties))
    model.labels[name] = name == "init" ? model.initial : model.states_where(is_deadlock);
  for (std::size_t kind = 0; const int structure : rewards_needed(properties))
    model.rewards[structure] = space_.graph.model().rewards[kind++];
  if (program_.has_rates()) model.rates = rates();
  return model;
}

// A rate is a product over the commands that fire together, and a probability a quotient of two.
markov::Rates ProgramOrigin::rates() const {
  markov::Rates rates{.exit = space_.graph.model().rewards.back()};
  for (const Synchronisation& one : program_.synchronisations)
    rates.roundings = std::max(rates.roundings, 5 * static_cast<int>(one.parts.size()));
  for (const Variable& variable : program_.variables) {
    if (variable.field.mask >= rates.widest.mask) rates.widest = variable.field;
  }
  return rates;
}

std::vector<std::string> ProgramOrigin::columns() const {
  std::vector<std::string> names(program_.variables.size());
  std::ranges::transform(program_.variables, names.begin(), &Variable::name);
  return names;
}

void ProgramOrigin::append_cells(std::string& line, Index state) const {
  for (const Variable& variable : program_.variables)
    (line += ',') += variable.text_in(space_.state(state));
}

std::function<double(Index)> ProgramOrigin::state_rewards(int structure) {
  struct Item {
    Term applies, amount;
    const Expr* expr;
  };
  std::vector<Item> items;
  for (const auto& [action, guard, value] : program_.rewards[structure]) {
    if (!action)
      items.push_back(
          {terms_.compile(*guard), terms_.compile(*value, evaluate_precisely), value.get()});
  }
  return [this, items, sum = RewardSum()](Index number) mutable {
    const Word* state = space_.state(number);
    sum.clear();
    for (const Item& item : items) {
      if (item.applies(state) != 0) sum.add(*item.expr, item.amount(state));
    }
    const double total = sum.total(state);
    if (std::isfinite(total)) return total;
    fail(sum.shares()[0].expr->at, "this reward is not finite", "keep rewards within float64");
  };
}

std::optional<std::vector<ExactChoice>> ProgramOrigin::exact_choices(const Word* state,
                                                                     int structure) {
  return successors_.exact_choices(state, structure);
}

Exact ProgramOrigin::exact_state_reward(const Word* state, int structure) const {
  std::vector<Share> shares;
  for (const auto& [action, guard, value] : program_.rewards[structure]) {
    if (!action && evaluate(*guard, state) != 0) shares.push_back({value.get()});
  }
  return sum_exactly(shares, state);
}

std::vector<Exact> ProgramOrigin::exact_rewards(Index state, int structure) {
  std::vector<Exact> rewards;
  if (const auto choices = exact_choices(space_.state(state), structure)) {
    for (const ExactChoice& choice : *choices) rewards.emplace_back().fraction = choice.reward;
  }
  return rewards;
}

double ProgramOrigin::reward_scale(int structure) const {
  mpz_class scale = 1;
  for (const RewardItem& item : program_.rewards[structure]) {
    scale = lcm(scale, denominator_of(*item.value));
    if (scale > 0x1p53) return 0;
  }
  return scale.get_d();
}

// A chain takes the mean of its commands' rewards.
bool ProgramOrigin::has_short_rewards(const Query& query) const {
  return std::ranges::all_of(program_.rewards[query.rewards], [&](const RewardItem& item) {
    if (item.action) return query.kind == Query::Kind::instant;
    const Expr& value = *item.value;
    return value.type == Type::integer ||
           (value.is_literal() && std::fmod(value.value, 0x1p-10) == 0 &&
            lower_bound_of(value, nullptr) == value.value &&
            upper_bound_of(value, nullptr) == value.value);
  });
}

}  // namespace dist::prism
