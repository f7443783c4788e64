#include "formats/mdp/table_part.hpp"

#include <fmt/core.h>

#include <array>

#include "core/error.hpp"
#include "core/machine.hpp"
#include "core/strings.hpp"

namespace dist::formats {
namespace {

constexpr std::size_t batch_size = 128 << 10;

// Sorts a state that is only ever led to after those that have rows of their own.
constexpr std::int64_t after_all_rows = std::int64_t{1} << 61;

constexpr std::array<std::string_view, 6> column_names{"state",       "action", "next_state",
                                                       "probability", "reward", "cost"};

[[noreturn]] void refuse_header(const CsvLayout& layout, std::string_view cause) {
  std::vector<std::string> names;
  for (const CsvColumn& column : layout.columns) names.push_back(column.name);
  throw InputError(locate(layout.path, layout.top_offset),
                   layout.has_header
                       ? fmt::format("the header {} {}", in_quotes(joined(names, ",")), cause)
                       : "the table has no header",
                   "name the columns state, action, next_state, probability, and reward or cost");
}

std::size_t required_column(const CsvLayout& layout, std::string_view name) {
  const std::optional<std::size_t> index = layout.find(name);
  if (!index) refuse_header(layout, fmt::format("has no column '{}'", name));
  return *index;
}

}  // namespace

TransitionTable::TransitionTable(const std::string& path)
    : layout(sniff_csv(path, column_names)),
      state(required_column(layout, "state")),
      action(required_column(layout, "action")),
      next_state(required_column(layout, "next_state")),
      probability(required_column(layout, "probability")) {
  const std::optional<std::size_t> reward = layout.find("reward");
  const std::optional<std::size_t> cost = layout.find("cost");
  if (reward && cost) refuse_header(layout, "has both 'reward' and 'cost'");
  if (!reward && !cost) refuse_header(layout, "has neither 'reward' nor 'cost'");
  payoff = reward ? *reward : *cost;
  objective = reward ? mdp::Objective::maximize : mdp::Objective::minimize;
}

std::string TransitionTable::locate_row(const Names& states, mdp::Index state_number,
                                        const Names& actions,
                                        std::optional<mdp::Index> action_number) const {
  const std::string label = states[state_number];
  for (CsvReader reader(layout); reader.next_row();) {
    if (states.spelling(reader.cell(action_number ? state : next_state)) == label &&
        (!action_number || actions.spelling(reader.cell(action)) == actions[*action_number])) {
      return locate(layout.path, reader.offset());
    }
  }
  return layout.path;
}

mdp::Index SeenLabels::see(std::string_view label, std::int64_t place, std::int64_t weight) {
  const mdp::Index number = labels.add(label);
  if (number == std::ssize(sightings)) sightings.push_back({.key = place});
  Sighting& sighting = sightings[number];
  sighting.key = std::min(sighting.key, place);
  sighting.weight += weight;
  return number;
}

TablePart parse_part(const Comm& comm, const TransitionTable& table) {
  TablePart part;
  for (CsvReader reader(table.layout, comm.rank(), comm.size()); reader.next_row();) {
    if (part.batches.empty() || part.batches.back().size() == batch_size) {
      if (!part.batches.empty()) {
        const double held = part.batches.size() * batch_size * sizeof(Transition);
        require_memory(held / reader.progress() - held, "reading " + table.layout.path,
                       comm.ranks_on_my_node());
      }
      part.batches.emplace_back().reserve(batch_size);
    }
    const std::int64_t place = reader.offset();
    const Transition row{
        .state = part.states.see(reader.text(table.state), place, 1),
        .action = part.actions.see(reader.text(table.action), place, 1),
        .next_state = part.states.see(reader.text(table.next_state), after_all_rows + place, 0),
        .probability = reader.number(table.probability),
        .payoff = reader.number(table.payoff)};
    if (row.probability < 0) {
      reader.refuse(table.probability, fmt::format("{} is negative", row.probability),
                    "probabilities are numbers from 0 to 1");
    }
    part.batches.back().push_back(row);
  }
  return part;
}

}  // namespace dist::formats
