#include "markov/check/controlled.hpp"

#include "markov/graph/path.hpp"

namespace dist::markov {
namespace {

constexpr const char* undirected_label = "(no action)";

}  // namespace

Follower::Follower(const Block& graph, const Controller& controller)
    : graph_(graph), controller_(controller), moves_of_(graph.states(), [&](const auto& add) {
        for (Index place = 0; const Controller::Move& move : controller.moves)
          add(move.state, place++);
      }) {
  if (controller.memory != Controller::Memory::stage) return;
  for (const Controller::Move& move : controller.moves)
    last_stage_ = std::max(last_stage_, move.next_memory);
  last_stage_ = allreduce(graph.comm(), last_stage_, Max{});
}

std::span<const Index> Follower::moves_at(Product::Member member) const {
  const auto memory_of = [&](Index place) { return controller_.moves[place].memory; };
  const std::span<const Index> all = moves_of_[member.state];
  return std::ranges::equal_range(all, member.memory, {}, memory_of);
}

void Follower::operator()(Product::Member member, std::vector<Product::Step>& steps) const {
  for (const Index place : moves_at(member)) {
    const Controller::Move& move = controller_.moves[place];
    steps.push_back({move.row, move.next_memory, move.probability});
  }
  if (!steps.empty() || graph_.rows_of(member.state).size() > 1) return;
  steps.push_back(
      {graph_.first_row[member.state], member.memory + (member.memory < last_stage_ ? 1 : 0)});
}

std::vector<Index> Follower::seeds(const std::vector<bool>& initial) const {
  const auto has_move = [&](Index state) { return !moves_at({state, 0}).empty(); };
  const bool is_whole = !graph_.first_state_where(
      [&](Index state) { return graph_.rows_of(state).size() > 1 && !has_move(state); });
  std::vector<Index> states;
  for (const Index state : graph_.all_states()) {
    if (is_whole || initial[state] || (graph_.rows_of(state).size() > 1 && has_move(state)))
      states.push_back(state);
  }
  return states;
}

Controller controller_of(const Block& graph, const PolicyTable& table,
                         const std::function<void(const PolicyTable::Line&)>& refuse) {
  return agree(graph.comm(), [&] {
    Controller controller{table.memory};
    controller.moves.reserve(table.lines.size());
    for (const PolicyTable::Line& line : table.lines) {
      auto [row, last] = graph.rows_of(line.state);
      const bool takes_any =
          last - row == 1 && (line.action == no_action || graph.action[row] == no_action);
      while (!takes_any && row < last && graph.action[row] != line.action) ++row;
      if (row == last && line.action == no_action && line.probability == 1) continue;
      if (row == last) refuse(line);
      controller.moves.push_back(
          {line.state, line.memory, row, line.next_memory, line.probability});
    }
    controller.sort();
    return controller;
  });
}

PolicyTable table_of(const Block& graph, const Controller& controller,
                     std::span<const Index> numbers) {
  PolicyTable table{controller.memory};
  table.lines.reserve(controller.moves.size());
  for (const auto& [state, memory, row, next_memory, probability, value] : controller.moves) {
    if (numbers[state] < 0) continue;
    table.lines.push_back({numbers[state], memory, row < 0 ? no_action : graph.action[row],
                           next_memory, probability, value.low});
  }
  return table;
}

void keep_reached(const Block& graph, const std::vector<bool>& initial, Controller& controller) {
  controller.sort();
  const Follower follower(graph, controller);
  std::vector<Index> seeds;
  for (const Index state : graph.all_states()) {
    if (initial[state]) seeds.push_back(state);
  }
  std::vector<Controller::Move> made;
  const Product pairs(graph, seeds, Product::Rows::mixed, [&](auto member, auto& steps) {
    for (const Index place : follower.moves_at(member)) made.push_back(controller.moves[place]);
    if (!follower.moves_at(member).empty()) follower(member, steps);
    std::erase_if(steps, [](const Product::Step& step) { return step.row == Product::no_row; });
  });
  controller.moves = std::move(made);
  controller.sort();
}

ControlledModel::ControlledModel(const logic::LabelledModel& original, Controller controller)
    : controller_(std::move(controller)),
      follower_(original.graph, controller_),
      pairs_(original, follower_.seeds(original.initial), Product::Rows::mixed,
             std::cref(follower_)),
      model_(pairs_.model()) {
  model_.unfiltered = model_.states_where([&](Index pair) { return member(pair).memory > 0; });
  logic::LabelledModel::States undirected = model_.states_where(
      [&](Index pair) { return pairs_.product().steps_of(pair)[0].row == Product::no_row; });
  if (model_.graph.group().any(std::ranges::count(undirected, true) > 0))
    model_.labels[undirected_label] = std::move(undirected);
}

Controller ControlledModel::with_values(std::span<const double> values) const {
  Controller made{controller_.memory};
  for (const Index pair : model_.graph.all_states()) {
    const auto [state, memory] = pairs_.product().member(pair);
    for (const auto& [row, next_memory, share] : pairs_.product().steps_of(pair))
      made.moves.push_back({state, memory, row, next_memory, share, exactly(values[pair])});
  }
  made.sort();
  return made;
}

void require_actions(const logic::LabelledModel& model, const Question& question) {
  using Kind = logic::Query::Kind;
  const auto label = model.labels.find(undirected_label);
  if (label == model.labels.end()) return;
  const logic::Query& query = question.query;
  const bool is_until = query.kind == Kind::until || query.kind == Kind::budgeted;
  const bool has_end = query.kind == Kind::reach_reward ||
                       (is_until && query.wait == 0 &&
                        std::ranges::all_of(query.reward_bounds, &logic::RewardBound::is_upper));
  const Index states = model.graph.states();
  std::vector<std::uint8_t> is_open(states), lacks_action(states);
  for (Index state = 0; state < states; ++state) {
    is_open[state] = has_end ? question.left[state] & (1 - question.right[state]) : 1;
    lacks_action[state] = label->second[state] ? is_open[state] : 0;
  }
  const std::optional<Path> path = find_shortest_path(
      model.graph, question.is_for_initial_states ? model.initial : std::vector(states, true),
      is_open, lacks_action);
  const double steps = query.kind == Kind::next         ? 1
                       : query.duration && !model.rates ? query.wait + *query.duration
                                                        : infinity;
  if (!path || static_cast<double>(path->length) >= steps) return;
  agree(model.graph.comm(), [&] {
    for (const auto& leg : path->legs) {
      if (leg.empty() || leg.back().number < path->length) continue;
      throw InputError(
          "solver.policy",
          "the policy has no action for state " + model.origin.describe(leg.back().state),
          "give one of its own actions to each state that has a choice and that the policy "
          "reaches");
    }
  });
}

}  // namespace dist::markov
