// Models and solutions as bytes. Users store these, so a change of the fields needs a new number in
// the kind, and a reader for the old one.

#include "library/archive.hpp"
#include "library/model.hpp"

namespace dist {
namespace {

using library::Reader;
using library::Writer;

constexpr std::string_view model_kind = "dist model 1\n";
constexpr std::string_view solution_kind = "dist solution 1\n";
// The same, and then terminal values and the payoffs of each stage.
constexpr std::string_view life_cycle_kind = "dist solution 2\n";
// The first, and then the gain of each state, if they differ.
constexpr std::string_view several_gains_kind = "dist solution 3\n";

std::string_view kind_of_solution(bool is_life_cycle, bool has_several_gains) {
  return is_life_cycle ? life_cycle_kind : has_several_gains ? several_gains_kind : solution_kind;
}

void block_fields(auto& archive, auto& block) {
  archive(block.total_states, block.first_row, block.first_transition, block.action, block.payoff,
          block.next_state, block.probability, block.distribution, block.is_validated);
}

void description_fields(auto& archive, auto& description, auto& instance) {
  archive(description.actions, description.path, description.goal, instance.natural,
          instance.size.states, instance.size.rows, instance.size.transitions,
          instance.uniform_rate, description.warnings, instance.is_goal, instance.initial);
}

// What the methods of a Solution read.
void solution_fields(auto& archive, auto& found) {
  auto& request = found.solved.request;
  auto& solution = found.solved.solution;
  archive(request.problem.objective, request.problem.criterion, request.problem.discount,
          request.problem.horizon, request.problem.temperature, request.discount_rate,
          request.initial, request.goal, solution.table.stages, solution.table.values,
          solution.table.actions, solution.iterations, solution.error_bound, solution.gain,
          found.warnings);
}

void write_names(Writer& writer, const formats::Names& names, Index count) {
  writer(names.list.text(), names.integers, names.variables);
  for (std::size_t variable = 0; variable < names.variables.size(); ++variable) {
    std::string lines;
    for (Index i = 0; i < count; ++i) lines.append(names.value_of(i, variable)) += '\n';
    writer(lines);
  }
}

formats::Names read_names(Reader& reader) {
  formats::Names names{.list = formats::LabelList(reader.next<std::string>())};
  reader(names.integers, names.variables);
  const auto values = std::make_shared<std::vector<formats::LabelList>>(names.variables.size());
  for (formats::LabelList& list : *values) list = formats::LabelList(reader.next<std::string>());
  names.value_of = [values](Index number, std::size_t variable) {
    return std::string((*values)[variable][number]);
  };
  return names;
}

void factor_fields(auto& archive, auto& factor) {
  archive(factor.width, factor.first_entry, factor.column, factor.probability);
}

// The shock's factors, the menus, and the payoffs as a column and either a row or a table.
void write_implicit_rows(Writer& writer, const markov::ImplicitRows& rows) {
  const markov::Menus& menus = *rows.menus;
  const markov::MenuCosts& costs = *rows.costs;
  writer(menus.actions(), std::uint64_t{menus.shock().factors().size()}, menus.size());
  for (const auto& factor : menus.shock().factors()) factor_fields(writer, factor);
  for (Index menu = 0; menu < menus.size(); ++menu)
    writer(menus.distributions_of(menu), menus.states_of(menu));
  std::vector<double> column(menus.range().size()), table;
  for (Index state = 0; state < menus.range().size(); ++state) {
    const markov::MenuCosts::List list = costs.list_of(state);
    column[state] = costs.sign() * list.own;
    if (state > 0 && costs.is_shared()) continue;
    for (Index action = 0; action < menus.actions(); ++action)
      table.push_back(costs.sign() * list.at(action));
  }
  writer(column, table);
}

markov::Model read_implicit_rows(Reader& reader, Index states, markov::Sense sense) {
  const auto actions = reader.next<Index>();
  std::vector<markov::Kronecker::Factor> factors(reader.next<std::uint64_t>());
  std::vector<std::vector<Index>> distributions(reader.next<Index>());
  for (auto& factor : factors) factor_fields(reader, factor);
  std::vector<const std::vector<Index>*> menu_of(states);
  std::vector<bool> terminal(states, true);
  for (std::vector<Index>& menu : distributions) {
    reader(menu);
    for (const Index state : reader.next<std::vector<Index>>()) {
      menu_of[state] = &menu;
      terminal[state] = false;
    }
  }
  const auto rows_of = [&](Index state, std::span<std::int64_t> rows) {
    std::ranges::copy(*menu_of[state], rows.begin());
  };
  std::vector<double> column, table;
  reader(column, table);
  const std::array terms{Term<double>{column, true, false},
                         Term<double>{table, std::ssize(table) > actions, true}};
  return library::with_costs(
      states,
      std::make_shared<markov::Menus>(markov::Kronecker(std::move(factors)), actions,
                                      Range{0, states}, terminal, markov::Menus::Source{rows_of}),
      sense, {terms, actions});
}

void write_stored_model(Writer& writer, const library::Description& description,
                        const problem::Model& model) {
  const problem::Dynamics& dynamics = *model.dynamics;
  if (model.block().states() < model.block().total_states || description.communicator.size() > 1) {
    throw BadInput(
        "each rank holds only a block of this model, so neither it nor its solution can be stored\n"
        "  fix: store the values and the policy, which every rank must read");
  }
  const problem::Instance& instance = model.instance();
  block_fields(writer, model.block());
  writer(model.own_payoffs != nullptr);
  if (model.own_payoffs) writer(*model.own_payoffs);
  writer(dynamics.transitions, dynamics.offered != dynamics.block);
  if (dynamics.offered != dynamics.block) block_fields(writer, *dynamics.offered);
  description_fields(writer, description, instance);
  write_names(writer, instance.states.names, model.block().states());
  write_names(writer, instance.actions, 0);
  // A solve asks of a table only which roles its columns had.
  std::vector<std::string> roles;
  if (instance.reading) {
    for (const auto& column : instance.reading->columns) roles.push_back(column.role);
  }
  writer(roles);
  if (model.block().implicit) write_implicit_rows(writer, *model.block().implicit);
}

Internals::State<Model> read_stored_model(Reader& reader) {
  const auto next_block = [&] {
    auto block = std::make_shared<markov::Model>();
    block_fields(reader, *block);
    return block;
  };
  const auto dynamics = std::make_shared<problem::Dynamics>();
  problem::Model model{dynamics};
  dynamics->block = next_block();
  if (reader.next<bool>())
    model.own_payoffs = std::make_shared<Buffer<double>>(reader.next<Buffer<double>>());
  reader(dynamics->transitions);
  dynamics->offered = reader.next<bool>() ? next_block() : dynamics->block;

  const auto description = std::make_shared<library::Description>();
  problem::Instance instance;
  description_fields(reader, *description, instance);
  instance.states = {dynamics->block->block(), dynamics->block->total_states, read_names(reader)};
  instance.actions = read_names(reader);
  for (const std::string& role : reader.next<std::vector<std::string>>()) {
    if (!instance.reading) instance.reading.emplace();
    instance.reading->columns.push_back({.role = role});
  }
  if (dynamics->block->action.empty())
    *dynamics->block = read_implicit_rows(reader, dynamics->block->total_states, instance.natural);
  description->action_numbers = library::ActionNumbers(instance.actions);
  dynamics->instance = std::make_shared<problem::Instance>(std::move(instance));
  return {description, model};
}

}  // namespace

std::string Model::to_bytes() const {
  Writer writer(model_kind);
  write_stored_model(writer, *state_->description, state_->model);
  return std::move(writer).finish();
}

Model Model::from_bytes(std::string_view bytes) {
  Reader reader(model_kind, bytes);
  return Model(std::make_shared<State>(read_stored_model(reader)));
}

std::string Solution::to_bytes() const {
  const markov::Request& request = state_->solved.request;
  const bool is_life_cycle = request.terminal_values || request.stage_payoffs;
  const std::vector<double>& own_gains = state_->solved.solution.table.gains;
  const bool has_several_gains =
      std::ranges::adjacent_find(own_gains, std::not_equal_to{}) != own_gains.end();
  Writer writer(kind_of_solution(is_life_cycle, has_several_gains));
  write_stored_model(writer, *state_->description, state_->solved.model);
  solution_fields(writer, *state_);
  if (has_several_gains) writer(own_gains);
  if (is_life_cycle) {
    const std::int64_t count = request.stage_payoffs ? stages() : 0;
    writer(request.terminal_values, count);
    library::Call().run([&] {
      for (std::int64_t stage = 0; stage < count; ++stage) writer(request.stage_payoffs(stage));
    });
  }
  if (state_->solved.solution.is_of_pairs) writer(true);
  return std::move(writer).finish();
}

Solution Solution::from_bytes(std::string_view bytes) {
  const bool is_life_cycle = bytes.starts_with(life_cycle_kind);
  const bool has_several_gains = bytes.starts_with(several_gains_kind);
  Reader reader(kind_of_solution(is_life_cycle, has_several_gains), bytes);
  const auto [description, model] = read_stored_model(reader);
  const auto found = std::make_shared<State>(description, problem::Solved{model});
  solution_fields(reader, *found);
  markov::Solution& solution = found->solved.solution;
  if (solution.gain) solution.table.gains.assign(solution.table.values.size(), *solution.gain);
  if (has_several_gains) reader(solution.table.gains);
  if (is_life_cycle) {
    markov::Request& request = found->solved.request;
    std::vector<std::vector<double>> stages;
    reader(request.terminal_values, stages);
    if (!stages.empty())
      request.stage_payoffs = [all = std::move(stages)](std::int64_t stage) { return all[stage]; };
  }
  if (reader.has_more()) reader(solution.is_of_pairs);
  found->value = library::initial_value(library::Ranks(Communicator()).comm(), found->solved);
  return Solution(found);
}

}  // namespace dist
