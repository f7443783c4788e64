#include "markov/input/tables/table_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "formats/text/csv.hpp"

namespace dist::formats {
namespace {

struct Role {
  std::string_view name;
  std::string_view other_names;  // that tools and textbooks use, separated by spaces
};

constexpr std::array roles{
    Role{"state",
         "idstatefrom s from from_state state_from start_state current_state source source_state "
         "src origin obs observation"},
    Role{"action", "idaction a act decision choice control"},
    Role{"next_state",
         "idstateto s' s_prime sp s_next next_s next state' state_next to to_state state_to "
         "end_state new_state target target_state dst dest destination successor next_obs "
         "next_observation"},
    Role{"probability", "p pr prob proba probs transition_probability transition_prob trans_prob"},
    Role{"rate", "transition_rate intensity"},
    Role{"reward", "r rew rewards"},
    Role{"cost", "c costs"},
    Role{"done", "terminated is_done"},
};

LayoutHints hints_for(const ModelRequest& request) {
  LayoutHints hints;
  for (const Role& role : roles) {
    hints.names.emplace_back(role.name);
    std::ranges::move(split(role.other_names, ' '), std::back_inserter(hints.names));
  }
  std::erase_if(hints.names, [](const std::string& name) { return name.size() == 1; });
  for (const auto& [role, column] : request.columns) {
    if (column.find_first_not_of("0123456789") != column.npos) hints.names.push_back(column);
  }
  return hints;
}

// Gives each role its column: the one that the user chose, or the one with its own name, or the
// only one with another of its names.
class RoleFinder {
 public:
  RoleFinder(const CsvLayout& layout, const ModelRequest& request) : layout_(layout) {
    for (const auto& [role, column] : request.columns) choose(role, column);
  }

  // Finds whichever of the alternatives the table has.
  std::optional<std::pair<std::string_view, std::size_t>> find(
      std::initializer_list<std::string_view> alternatives) const {
    for (const Source source : {Source::chosen, Source::own_name, Source::other_name}) {
      std::vector<std::pair<std::string_view, std::size_t>> found;
      for (const std::string_view role : alternatives) {
        for (const std::size_t index : columns_of(role, source)) found.emplace_back(role, index);
      }
      if (found.empty()) continue;
      if (found.size() == 1) return found[0];
      refuse(fmt::format("has both {} and {}", name_at(found[0].second), name_at(found[1].second)),
             found[0].first);
    }
    return std::nullopt;
  }

  std::size_t require(std::string_view role) const {
    const auto found = find({role});
    if (!found) refuse(fmt::format("has no column '{}'", role), role);
    return found->second;
  }

  [[noreturn]] void refuse(std::string_view cause, std::string_view role) const {
    std::vector<std::string> names;
    names.reserve(layout_.columns.size());
    for (const CsvColumn& column : layout_.columns) names.push_back(column.name);
    layout_.refuse(
        layout_.has_header
            ? fmt::format("the header {} {}", in_quotes(joined(names, ",")), cause)
            : fmt::format("the table has no header to say which column is '{}'", role),
        fmt::format("name the columns state, action, next_state, probability, and reward or cost; "
                    "or say which is which with model.columns (--columns {}=NAME_OR_NUMBER)",
                    role));
  }

 private:
  enum class Source { chosen, own_name, other_name };

  void choose(const std::string& role, const std::string& column) {
    const auto known = std::ranges::find(roles, role, &Role::name);
    if (known == roles.end()) {
      throw InputError("model.columns", in_quotes(role) + " is not a role that a column can have",
                       "use state, action, next_state, probability, rate, reward, cost or done");
    }
    const std::optional<std::size_t> index = layout_.find_name_or_number(column);
    if ((!index && column != "none") || (index && is_chosen(*index))) {
      layout_.refuse(index ? fmt::format("model.columns gives {} two roles", in_quotes(column))
                           : fmt::format("model.columns names {}, which the table lacks; {}",
                                         in_quotes(column), layout_.describe_columns()),
                     "give each role a column of its own: its name, or its number from 1");
    }
    chosen_[known->name] = index;
  }

  bool is_chosen(std::size_t index) const {
    return std::ranges::any_of(chosen_, [&](const auto& entry) { return entry.second == index; });
  }

  std::vector<std::size_t> columns_of(std::string_view role, Source source) const {
    std::vector<std::size_t> found;
    if (const auto chosen = chosen_.find(role); chosen != chosen_.end()) {
      if (chosen->second) found.push_back(*chosen->second);
    } else if (source != Source::chosen) {
      const std::string_view other_names = std::ranges::find(roles, role, &Role::name)->other_names;
      for (const std::string& name : split(source == Source::own_name ? role : other_names, ' ')) {
        const std::optional<std::size_t> index = layout_.find(name);
        if (index && !is_chosen(*index)) found.push_back(*index);
      }
    }
    return found;
  }

  std::string name_at(std::size_t index) const {
    const auto column = std::ranges::find(layout_.columns, index, &CsvColumn::index);
    return column == layout_.columns.end() ? std::to_string(index + 1) : in_quotes(column->name);
  }

  const CsvLayout& layout_;
  std::map<std::string_view, std::optional<std::size_t>> chosen_;  // nothing for "none"
};

// By the first rows.
bool holds_truths(const CsvLayout& layout, std::size_t column) {
  constexpr int rows_to_judge = 1000;
  bool is_filled = false;
  CsvReader reader(layout);
  for (int row = 0; row < rows_to_judge && reader.next_row(); ++row) {
    const std::string cell = outline_of(reader.as_written(column));
    if (cell.empty()) continue;
    if (!truth_of(cell) && cell != "0" && cell != "1" && cell != "yes" && cell != "no")
      return false;
    is_filled = true;
  }
  return is_filled;
}

}  // namespace

TransitionTable::TransitionTable(const ModelRequest& request)
    : layout(read_layout(request.path, request.layout, hints_for(request))) {
  const RoleFinder finder(layout, request);
  state = finder.require("state");
  action = finder.require("action");
  next_state = finder.require("next_state");
  auto weights = finder.find({"probability"});
  if (!weights || request.columns.contains("rate")) {
    weights = finder.find({"rate"});
  }
  if (!weights) finder.refuse("has no column 'probability'", "probability");
  weight = weights->second;
  has_rates = weights->first == "rate";
  if (const auto payoffs = finder.find({"reward", "cost"})) {
    payoff = payoffs->second;
    if (payoffs->first == "reward") objective = markov::Sense::maximize;
  } else if (request.needs_payoffs) {
    finder.refuse("has neither 'reward' nor 'cost'", "reward");
  }
  if (const auto ends = finder.find({"done"})) done = ends->second;
}

TableReading TransitionTable::reading(std::int64_t rows) const {
  return layout.reading(rows, [&](std::size_t index) {
    if (index == state) return "state";
    if (index == action) return "action";
    if (index == next_state) return "next_state";
    if (index == weight) return has_rates ? "rate" : "probability";
    if (index == payoff) return objective == markov::Sense::minimize ? "cost" : "reward";
    return index == done ? "done" : "unused";
  });
}

void check_unused(const TransitionTable& table, const ModelRequest& request) {
  const auto is_chosen = [&](const char* role) { return request.columns.contains(role); };
  const std::vector<TableReading::Column> columns = table.reading(0).columns;
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].role != "unused") continue;
    const std::string& name = columns[index].name;
    const std::string key = folded_name(name);
    if (table.payoff && !is_chosen("reward") && !is_chosen("cost") &&
        (key.find("reward") != key.npos || key.find("cost") != key.npos)) {
      table.layout.refuse(
          in_quotes(name) + " has no role, and may be a second payoff",
          "add it to the first, or choose one with model.columns (--columns reward=NAME)");
    }
    if (!table.done && !is_chosen("done") && holds_truths(table.layout, index)) {
      table.layout.refuse(
          in_quotes(name) + " has no role, and may mark the end of an episode",
          "say so with model.columns (--columns done=NAME), or give --columns done=none");
    }
  }
}

}  // namespace dist::formats
