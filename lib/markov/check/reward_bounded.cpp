// What answer() and answer_exactly() do for a path formula with reward bounds.

#include <fmt/core.h>

#include "base/machine.hpp"
#include "base/units.hpp"
#include "markov/check/product_model.hpp"
#include "markov/check/queries.hpp"
#include "markov/check/reward_units.hpp"
#include "markov/solve/budget/layers.hpp"

namespace dist::markov {
namespace {

// Collective. Makes room for a move in each state and layer, also that of the failed paths.
void reserve_moves(const Block& graph, std::int64_t layers, Controller& controller) {
  const int sharers = graph.comm().ranks_on_my_node();
  agree(graph.comm(), [&] {
    constexpr std::string_view remedy = "lower the bound, or ask without output.solution";
    const std::string what =
        fmt::format("a policy for each of {} amounts spent", format_count(layers));
    // The moves are copied once more as they are written.
    require_memory(
        2.0 * sizeof(Controller::Move) * graph.states() * static_cast<double>(layers + 1), what,
        sharers, remedy);
    if (layers >= max_index) throw InputError("", what + " outgrows 32-bit numbers", remedy);
    controller = {Controller::Memory::general};
    controller.moves.resize(graph.states() * (layers + 1));
  });
}

void record_moves(const Block& graph, const Budget& budget, const SolvedLayers& solved,
                  Bounds failure, Controller& controller) {
  // Once a path has failed, any action will do. Those of the highest layer may spare the memory.
  const std::int64_t failed = budget.layers();
  const std::int64_t highest = solved.highest + 1 == failed ? failed : solved.highest;
  for (std::int64_t layer = solved.lowest; layer <= highest; ++layer) {
    for (const Index state : graph.all_states()) {
      const Index row = solved.policy[state];
      controller.moves[layer * graph.states() + state] = {
          .state = state,
          .memory = static_cast<Index>(layer),
          .row = row,
          .next_memory = static_cast<Index>(budget.after(layer, budget.price_of[row])),
          .value = layer == failed ? failure : solved.values[state]};
    }
  }
}

}  // namespace

void solve_reward_bounded(const logic::LabelledModel& model, const Question& question,
                          bool graph_only, const std::function<Bounds(Bounds)>& result_of,
                          SolverContext& context, std::span<Bounds> values) {
  const Block& graph = model.graph;
  Curve* curve = question.curve;
  Controller* controller = question.controller;
  const RewardUnits units = reward_units(
      model, question.query, curve != nullptr ? question.limits : std::span<const logic::ExprPtr>(),
      controller != nullptr);
  const Bounds failure = exactly(question.query.negated ? 1 : 0);
  std::ranges::fill(values, failure);
  if (curve != nullptr) curve->values.assign(curve->lengths.size() * curve->states.size(), failure);
  if (!units.starts.back()) return;

  const std::vector<Index> seeds = seeds_of(model, question);
  BudgetEquations equations{.graph = graph,
                            .objective = {.maximize = question.query.maximize,
                                          .is_probability = true,
                                          .staying = failure.low,
                                          .graph_only = graph_only},
                            .budget = units.budget,
                            .left = question.left,
                            .right = question.right,
                            .wants_policy = controller != nullptr};
  if (question.is_for_initial_states) equations.seeds = seeds;
  if (controller != nullptr) reserve_moves(graph, units.budget.layers(), *controller);
  const WithoutProgress other_states(context);
  std::size_t point = 0;
  while (!units.starts[point]) ++point;
  solve_layers(equations, context, [&](const SolvedLayers& solved) {
    if (controller != nullptr) record_moves(graph, units.budget, solved, failure, *controller);
    for (; point < units.starts.size() && units.starts[point] >= solved.lowest; ++point) {
      if (curve == nullptr) {
        for (const Index seed : seeds) values[seed] = solved.values[seed];
      } else {
        std::ranges::transform(curve->states, curve->after(curve->lengths[point]).begin(),
                               [&](Index state) { return solved.values[state]; });
      }
    }
  });
  if (controller == nullptr) return;
  for (Controller::Move& move : controller->moves) move.value = result_of(move.value);
  controller->forget_if_possible(graph);
}

std::optional<Buffer<Bounds>> answer_unfolded(const logic::LabelledModel& model,
                                              const Question& question, SolverContext& context) {
  // Much of an unfolding is often out of reach, so one that could be too large is still tried.
  constexpr double most_transitions = 4e6;
  const Block& graph = model.graph;
  const RewardUnits units = reward_units(model, question.query, {}, true);
  const Budget& budget = units.budget;
  const std::int64_t failed = budget.layers();
  if (!units.starts[0] ||
      static_cast<double>(failed) * static_cast<double>(model.whole.transitions) > most_transitions)
    return std::nullopt;

  const auto is_live = [&](Product::Member pair) {
    return pair.memory != failed && question.left[pair.state] != 0;
  };
  const auto is_target = [&](Product::Member pair) {
    return pair.memory != failed && question.right[pair.state] != 0 &&
           budget.lacking(pair.memory) == 0;
  };
  const std::vector<Index> seeds = seeds_of(model, question);
  const ProductModel pairs(
      model, seeds, Product::Rows::chosen,
      [&](Product::Member pair, std::vector<Product::Step>& steps) {
        if (question.controller == nullptr && (!is_live(pair) || is_target(pair))) return;
        for (const Index row : graph.rows_of(pair.state))
          steps.push_back(
              {row, static_cast<Index>(budget.after(pair.memory, budget.price_of[row]))});
      });
  const Product& product = pairs.product();
  std::vector<std::uint8_t> left, right;
  for (const Index pair : product.graph().all_states()) {
    left.push_back(is_live(product.member(pair)) ? 1 : 0);
    right.push_back(is_target(product.member(pair)) ? 1 : 0);
  }
  logic::Query query = question.query;
  query.kind = logic::Query::Kind::until;
  query.reward_bounds.clear();
  std::vector<Index> policy(product.graph().states());
  const WithoutProgress other_states(context);
  const auto values =
      answer_exactly(graph.comm(), pairs.model(), {query, left, right}, context, policy);
  if (!values) return std::nullopt;

  if (Controller* controller = question.controller) {
    *controller = {Controller::Memory::general};
    for (const Index pair : product.graph().all_states()) {
      const auto [state, memory] = product.member(pair);
      const Product::Step step = product.steps_of(policy[pair])[0];
      controller->moves.push_back({state, memory, step.row, step.memory, 1, (*values)[pair]});
    }
    controller->forget_if_possible(graph);
  }
  Buffer<Bounds> by_state(graph.states(), exactly(0));
  for (std::size_t seed = 0; seed < seeds.size(); ++seed) by_state[seeds[seed]] = (*values)[seed];
  return by_state;
}

}  // namespace dist::markov
