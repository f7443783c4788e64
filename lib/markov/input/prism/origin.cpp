#include "markov/input/prism/origin.hpp"

#include "markov/logic/exact.hpp"

namespace dist::prism {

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
