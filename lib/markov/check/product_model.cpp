#include "markov/check/product_model.hpp"

#include "markov/check/queries.hpp"
#include "markov/logic/exact.hpp"

namespace dist::markov {

ProductModel::ProductModel(const logic::LabelledModel& original, std::span<const Index> seeds,
                           Product::Rows rows, const Product::StepsOf& steps_of)
    : original_(original),
      product_(original.graph, seeds, rows, steps_of),
      model_{.graph = product_.graph(), .origin = *this, .words = original.words + 1} {
  const Block& graph = model_.graph;
  const auto total = [&](std::int64_t mine) { return allreduce(graph.comm(), mine, Sum{}); };
  model_.whole = {total(graph.states()), total(graph.rows()), total(graph.transitions())};
  model_.initial.resize(graph.states());
  for (std::size_t pair = 0; pair < seeds.size(); ++pair)
    model_.initial[pair] = original.initial[seeds[pair]];
  for (const auto& [name, states] : original.labels) model_.labels[name] = product_.by_pair(states);
  for (const auto& [structure, of_rows] : original.rewards)
    model_.rewards[structure] = rewards_.emplace_back(product_.by_row(of_rows));
  if (original.rates) {
    exit_rates_ = product_.by_row(original.rates->exit);
    model_.rates = {exit_rates_, original.rates->roundings, original.rates->widest};
  }

  variables_.reserve(std::int64_t{graph.states()} * model_.words);
  bool is_mixed = false;
  for (const Index pair : graph.all_states()) {
    const auto [state, memory] = product_.member(pair);
    variables_.append({original.state(state), original.state(state) + original.words});
    variables_.push_back(memory);
    is_mixed = is_mixed || product_.steps_of(graph.first_row[pair]).size() > 1;
  }
  model_.variables = variables_;
  is_mixed = graph.group().any(is_mixed);
  model_.mean_rewards =
      is_mixed && mixes_rewards() ? "the policy draws among actions" : original.mean_rewards;
  // A share has been rounded.
  if (original.exact == nullptr || rows == Product::Rows::split || is_mixed) return;
  model_.exact = this;
  if (suits_fractions(model_)) gather_steps();
}

bool ProductModel::mixes_rewards() const {
  bool differ = false;
  for (const auto& [structure, rewards] : original_.rewards) {
    for (Index row = 0; row < model_.graph.rows(); ++row) {
      const std::span<const Product::Step> steps = product_.steps_of(row);
      for (const Product::Step& step : steps.subspan(1))
        differ = differ || rewards[step.row] != rewards[steps[0].row];
    }
  }
  return model_.graph.group().any(differ);
}

std::string ProductModel::describe(Index pair) const {
  return original_.origin.describe(product_.member(pair).state);
}

void ProductModel::append_cells(std::string& line, Index pair) const {
  original_.origin.append_cells(line, product_.member(pair).state);
}

std::string ProductModel::action_of(Index pair, Index transition) {
  const Block& graph = original_.graph;
  const Index state = product_.member(pair).state;
  for (const Index row : model_.graph.rows_of(pair)) {
    for (const Product::Step& step : product_.steps_of(row)) {
      if (step.row == Product::no_row) return "";
      const Indices own = graph.transitions_of(step.row);
      if (transition < own.size()) {
        return original_.origin.action_of(
            state, own.first + transition - graph.first_transition[graph.first_row[state]]);
      }
      transition -= own.size();
    }
  }
  return "";
}

std::function<double(Index)> ProductModel::state_rewards(int structure) {
  return [this, reward_in = original_.origin.state_rewards(structure)](Index pair) {
    return reward_in(product_.member(pair).state);
  };
}

void ProductModel::gather_steps() {
  const Block& graph = model_.graph;
  std::vector<Word> mine;
  for (const Index pair : graph.all_states()) {
    const bool stays = product_.steps_of(graph.first_row[pair])[0].row == Product::no_row;
    mine.insert(mine.end(), model_.state(pair), model_.state(pair) + model_.words);
    mine.push_back(stays ? 0 : graph.rows_of(pair).size());
    for (const Index row : stays ? Indices{} : graph.rows_of(pair)) {
      const Product::Step step = product_.steps_of(row)[0];
      mine.push_back(step.row - original_.graph.first_row[product_.member(pair).state]);
      mine.push_back(step.memory);
    }
  }
  all_steps_ = allgather_joined(graph.comm(), mine);
}

std::optional<std::vector<logic::ExactChoice>> ProductModel::exact_choices(const Word* pair,
                                                                           int structure) {
  const int words = model_.words;
  for (auto at = steps_by_pair_.empty() ? all_steps_.begin() : all_steps_.end();
       at != all_steps_.end();) {
    const std::span<const Word> steps{at + words + 1, 2 * at[words]};
    steps_by_pair_[{at, at + words}] = steps;
    at += words + 1 + std::ssize(steps);
  }
  const std::vector<Word> key(pair, pair + words);
  const std::span<const Word> steps = steps_by_pair_.at(key);
  if (steps.empty()) return std::vector{logic::ExactChoice{.outcomes = {{key, 1}}}};
  const auto of_state = original_.exact->exact_choices(pair, structure);
  if (!of_state) return std::nullopt;
  std::vector<logic::ExactChoice> choices;
  for (std::size_t k = 0; k < steps.size(); k += 2) {
    for (auto& outcome : choices.emplace_back((*of_state)[steps[k]]).outcomes)
      outcome.state.push_back(steps[k + 1]);
  }
  return choices;
}

logic::Exact ProductModel::exact_state_reward(const Word* pair, int structure) const {
  return original_.exact->exact_state_reward(pair, structure);
}

std::vector<logic::Exact> ProductModel::exact_rewards(Index pair, int structure) {
  const Index state = product_.member(pair).state;
  const std::vector<logic::Exact> of_state = original_.exact->exact_rewards(state, structure);
  std::vector<logic::Exact> rewards;
  for (const Index row : of_state.empty() ? Indices{} : model_.graph.rows_of(pair)) {
    const Index own = product_.steps_of(row)[0].row;
    rewards.push_back(own == Product::no_row ? logic::Exact()
                                             : of_state[own - original_.graph.first_row[state]]);
  }
  return rewards;
}

double ProductModel::reward_scale(int structure) const {
  return original_.exact->reward_scale(structure);
}

bool ProductModel::has_short_rewards(const logic::Query& query) const {
  return original_.exact->has_short_rewards(query);
}

}  // namespace dist::markov
