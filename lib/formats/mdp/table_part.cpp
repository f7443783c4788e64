#include "formats/mdp/table_part.hpp"

#include <fmt/core.h>

#include <algorithm>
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
  names.reserve(layout.columns.size());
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

// What is left without letter case, spaces, a final full stop and accented letters. Such a letter
// is one character, or a plain one followed by a combining mark, which starts with 0xCC.
std::string outline_of(std::string_view label) {
  std::string outline;
  for (const char c : lowercase(label)) {
    if (c == '\xCC' && !outline.empty()) outline.pop_back();
    if ((c & 0x80) == 0 && c != ' ' && c != '_') outline += c;
  }
  if (outline.ends_with('.')) outline.pop_back();
  return outline;
}

bool look_alike(std::string_view label, std::string_view other) {
  const std::string outline = outline_of(label);
  return label != other && outline == outline_of(other) &&
         std::ranges::any_of(outline, [](char c) { return 'a' <= c && c <= 'z'; });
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

BlockBuilder::Place TransitionTable::locate_row(const NamedModel& model, mdp::Index state_number,
                                                std::optional<mdp::Index> action_number) const {
  const std::string state_label = model.states[state_number];
  const std::string action_label = action_number ? model.actions[*action_number] : "";
  BlockBuilder::Place place;
  CsvReader reader(layout);
  const auto compare = [&](std::string_view seen, const std::string& label) {
    if (!place.remedy.empty() || !look_alike(seen, label)) return;
    place.remedy =
        fmt::format("{} has {}, which is another label than {}; if they are one, spell them alike",
                    locate(layout.path, reader.offset()), in_quotes(seen), in_quotes(label));
  };
  while (reader.next_row()) {
    compare(reader.cell(state), state_label);
    if (model.states.spelling(reader.cell(action_number ? state : next_state)) != state_label)
      continue;
    if (action_number) compare(reader.cell(action), action_label);
    if (place.where.empty() &&
        (!action_number || model.actions.spelling(reader.cell(action)) == action_label)) {
      place.where = locate(layout.path, reader.offset());
    }
  }
  return place;
}

mdp::Index SeenLabels::see(std::string_view label, std::int64_t place, std::int64_t weight) {
  const mdp::Index number = labels.add(label);
  if (number == std::ssize(sightings)) sightings.push_back({.key = place});
  if (weight == 0) return number;  // which spares a cache miss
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
