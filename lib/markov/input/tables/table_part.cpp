#include "markov/input/tables/table_part.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "formats/text/csv.hpp"

namespace dist::formats {
namespace {

constexpr std::size_t batch_size = 128 << 10;

// Sorts a state that is only ever led to after those that have rows of their own.
constexpr std::int64_t after_all_rows = std::int64_t{1} << 61;

// The worst infinity marks an unavailable action, as it does in a matrix.
double payoff_in(const CsvReader& reader, const TransitionTable& table) {
  if (!table.payoff) return 0;
  const std::optional<double> value = reader.try_number(*table.payoff);
  return value && !std::isnan(*value) ? *value : reader.number(*table.payoff);
}

bool is_done_in(const CsvReader& reader, std::size_t column) {
  const std::string_view cell = reader.cell(column);
  if (const std::optional<bool> truth = truth_of(cell)) return *truth;
  const std::optional<double> number = reader.try_number(column);
  if (number == 0 || number == 1) return number == 1;
  reader.refuse(column, in_quotes(cell) + " is not true, false, 1 or 0",
                "if this column does not mark the end of an episode, give --columns done=none");
}

}  // namespace

Index SeenLabels::see(std::string_view label, std::int64_t place, std::int64_t weight) {
  const Index number = labels.add(label);
  if (number == std::ssize(weights)) weights.push_back({.key = place});
  if (weight == 0) return number;  // which spares a cache miss
  weights[number].key = std::min(weights[number].key, place);
  weights[number].weight += weight;
  return number;
}

TablePart parse_part(const Comm& comm, const TransitionTable& table, const ModelRequest& request,
                     bool follows_quotes) {
  TablePart part;
  CsvReader reader(table.layout, {comm.rank(), comm.size(), follows_quotes});
  while (reader.next_row()) {
    if (part.batches.empty() || part.batches.back().size() == batch_size) {
      if (!part.batches.empty()) {
        const double held = 1.0 * comm.size() * part.batches.size() * batch_size;
        const double rows = held / reader.progress();
        const std::int64_t states = part.states.labels.list().size();  // at the least
        const std::int64_t transitions = std::llround(rows);
        const std::int64_t actions = part.actions.labels.list().size();
        request.admit({states, std::min(transitions, states * actions), transitions},
                      (rows - held) * sizeof(Transition));
      }
      part.batches.emplace_back().reserve(batch_size);
    }
    const std::int64_t place = reader.offset();
    const Transition row{
        .state = part.states.see(reader.text(table.state), place, 1),
        .action = part.actions.see(reader.text(table.action), place, 1),
        .next_state = part.states.see(reader.text(table.next_state), after_all_rows + place, 0),
        .is_done = table.done && is_done_in(reader, *table.done),
        .weight = reader.number(table.weight),
        .payoff = payoff_in(reader, table)};
    const bool is_generator_diagonal = table.has_rates && row.state == row.next_state;
    if (row.weight < 0 && !is_generator_diagonal) {
      reader.refuse(
          table.weight, fmt::format("{} is negative", row.weight),
          table.has_rates ? "rates are numbers from 0" : "probabilities are numbers from 0 to 1");
    }
    part.batches.back().push_back(row);
  }
  return part;
}

void refuse_two_spellings(const TransitionTable& table, const LabelList& spellings,
                          bool are_states) {
  const auto has_second = [&](const CsvReader& reader) {
    if (!are_states) return reader.cell(table.action) == spellings[1];
    return reader.cell(table.state) == spellings[1] ||
           reader.cell(table.next_state) == spellings[1];
  };
  CsvReader reader(table.layout);
  while (reader.next_row() && !has_second(reader)) {
  }
  throw InputError(
      locate(table.layout.path, reader.offset()),
      fmt::format("{} and {} are one number, and may be one {} or two", in_quotes(spellings[0]),
                  in_quotes(spellings[1]), are_states ? "state" : "action"),
      "spell them alike; if they are two, put a letter before each");
}

markov::FaultSite locate_row(const TransitionTable& table, const NamedModel& model, Index state,
                             std::optional<Index> action) {
  markov::FaultSite site{model.states.shown(state), action ? model.actions.shown(*action) : ""};
  const std::string state_label = model.states[state];
  const std::string action_label = action ? model.actions[*action] : "";
  const std::string& path = table.layout.path;
  CsvReader reader(table.layout);
  const auto compare = [&](const Names& names, std::string_view seen, const std::string& label) {
    if (names.integers || !site.remedy.empty() || seen == label ||
        outline_of(seen) != outline_of(label)) {
      return;
    }
    site.remedy =
        fmt::format("{} has {}, which is another label than {}; if they are one, spell them alike",
                    locate(path, reader.offset()), in_quotes(seen), in_quotes(label));
  };
  while (reader.next_row()) {
    compare(model.states, reader.cell(table.state), state_label);
    if (model.states.spelling(reader.cell(action ? table.state : table.next_state)) !=
        state_label) {
      continue;
    }
    if (action) compare(model.actions, reader.cell(table.action), action_label);
    if (site.where.empty() &&
        (!action || model.actions.spelling(reader.cell(table.action)) == action_label)) {
      site.where = locate(path, reader.offset());
    }
  }
  return site;
}

}  // namespace dist::formats
