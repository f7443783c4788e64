#include "markov/input/policy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/text/csv.hpp"
#include "markov/input/label_set.hpp"
#include "markov/model/builder.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::formats {
namespace {

using markov::Controller;
using markov::PolicyTable;

// Finds the state of a table's row. A model that is explored up to a goal numbers its states in its
// own way, so only their variables tell them apart from one run to the next.
class RowStates {
 public:
  // Takes the variables' columns out of the layout.
  RowStates(CsvLayout& layout, const StateBlock& states, const std::string& path)
      : states_(states), columns_(take_variable_columns(layout, states.names)) {
    if (columns_.empty() || columns_.size() < states.names.variables.size()) {
      columns_.clear();
      if (!layout.find("state")) {
        throw InputError(path, "has no columns 'state' and 'action'",
                         "give a run folder, a table like its solution.csv, or a .npy of actions");
      }
      label_column_ = *layout.find("state");
      by_label_.emplace(states.names, states.range);
      return;
    }
    for (auto state = static_cast<Index>(states.range.begin); state < states.range.end; ++state) {
      key_.clear();
      for (std::size_t k = 0; k < columns_.size(); ++k)
        (key_ += states.names.value_of(state, k)) += ',';
      by_variables_.add(key_);
    }
  }

  bool goes_by_variables() const { return !columns_.empty(); }

  std::optional<Index> of(const CsvReader& reader) {
    key_.clear();
    for (const std::size_t column : columns_)
      (key_ += states_.names.spelling(lowercase(reader.text(column)))) += ',';
    const std::optional<Index> own =
        by_label_ ? by_label_->find(reader.text(label_column_)) : by_variables_.find(key_);
    return own ? std::optional(static_cast<Index>(states_.range.begin + *own)) : std::nullopt;
  }

 private:
  const StateBlock& states_;
  std::vector<std::size_t> columns_;
  std::size_t label_column_ = 0;
  std::optional<NameIndex> by_label_;
  LabelSet by_variables_;
  std::string key_;
};

struct ReadPolicy {
  PolicyTable table;
  bool has_probabilities = false, may_have_strangers = false;
  std::int64_t rows = 0;  // of all ranks' states, and of none
};

// The places in the array of a run folder that has states.csv: for each, its state in this block.
std::vector<std::optional<Index>> listed_states(const std::string& path, const StateBlock& states) {
  const CsvLayout layout = read_layout(path, {}, {.names = {"state"}});
  CsvLayout own = layout;
  RowStates row_states(own, states, path);
  std::vector<std::optional<Index>> listed;
  for (CsvReader reader(layout); reader.next_row();) listed.push_back(row_states.of(reader));
  return listed;
}

// `list` is the states.csv that goes with it, if the model's variables are to be matched.
ReadPolicy policy_in_array(const std::string& path, const std::string& list,
                           const StateBlock& states, const PolicyLimits& limits) {
  StoredArray array = open_npy(path);
  const auto listed =
      list.empty() ? std::vector<std::optional<Index>>() : listed_states(list, states);
  const std::int64_t count = list.empty() ? states.total_states : std::ssize(listed);
  const std::vector<std::int64_t>& shape = array.shape();
  if (shape.empty() || shape.size() > 2 || shape.back() != count || array.size() == 0 ||
      (shape.size() == 2 && array.fortran_order())) {
    throw InputError(
        path,
        fmt::format("its shape is {}, but the model has {} states", array.shape_text(), count),
        "give one action for each state, or a row of them for each stage, in C order");
  }
  const std::int64_t stages = array.size() / count;
  const Range range = list.empty() ? states.range : Range{0, count};
  ReadPolicy read{{stages > 1 ? Controller::Memory::stage : Controller::Memory::none},
                  false,
                  limits.is_cut_short,
                  array.size()};
  std::vector<Index> actions(range.size());
  for (Index stage = 0; stage < stages; ++stage) {
    array.read(stage * count + range.begin, std::span(actions));
    for (Index place = 0; place < range.size(); ++place) {
      const std::optional<Index> state =
          list.empty() ? static_cast<Index>(range.begin + place) : listed[place];
      if (state) read.table.lines.push_back({*state, stage, actions[place]});
    }
  }
  return read;
}

ReadPolicy policy_in_table(const std::string& path, const StateBlock& states, const Names& actions,
                           const PolicyLimits& limits) {
  const bool has_variables = !states.names.variables.empty();
  const CsvLayout layout =
      read_layout(path, {},
                  {.names = has_variables ? std::vector<std::string>{"action"}
                                          : std::vector<std::string>{"state", "action"}});
  CsvLayout own = layout;
  RowStates row_states(own, states, path);
  const auto action_column = own.find("action"), stage_column = own.find("stage"),
             memory_column = own.find("memory"), next_column = own.find("next_memory"),
             chance_column = own.find("probability");
  if (!action_column)
    throw InputError(path, "has no columns 'state' and 'action'",
                     "give a run folder, a table like its solution.csv, or a .npy of actions");
  if (memory_column.has_value() != next_column.has_value() || (memory_column && stage_column)) {
    throw InputError(path, "its columns do not say how the memory changes",
                     "give either 'stage', or both 'memory' and 'next_memory'");
  }
  const NameIndex action_index(actions,
                               {0, actions.list.size() > 0 ? actions.list.size() : max_index});
  ReadPolicy read{{stage_column    ? Controller::Memory::stage
                   : memory_column ? Controller::Memory::general
                                   : Controller::Memory::none},
                  chance_column.has_value(),
                  limits.is_cut_short && row_states.goes_by_variables()};
  for (CsvReader reader(layout); reader.next_row(); ++read.rows) {
    const auto count_in = [&](std::optional<std::size_t> column) {
      const double number = column ? reader.number(*column) : 0;
      const bool is_stage = column && column == stage_column;
      const auto most =
          static_cast<double>(is_stage ? limits.stages.value_or(max_index) : max_index);
      if (number >= 0 && number < most && number == std::trunc(number))
        return static_cast<Index>(number);
      reader.refuse(*column, is_stage ? "the problem has no such stage" : "this is no memory",
                    "number them from 0, in whole numbers, or remove the column");
    };
    PolicyTable::Line line{.memory = count_in(stage_column ? stage_column : memory_column),
                           .action = markov::no_action,
                           .next_memory = count_in(next_column),
                           .probability = chance_column ? reader.number(*chance_column) : 1};
    if (line.probability < 0 || line.probability > 1)
      reader.refuse(*chance_column, "this is no probability", "give a number from 0 to 1");
    const std::optional<Index> state = row_states.of(reader);
    if (!state) continue;
    line.state = *state;
    if (const std::string_view label = reader.cell(*action_column); !label.empty()) {
      const std::optional<Index> action = action_index.find(label);
      if (!action) {
        reader.refuse(*action_column, in_quotes(label) + " is not an action of the model",
                      "check its spelling");
      }
      line.action = *action;
    }
    read.table.lines.push_back(line);
  }
  return read;
}

}  // namespace

void settle_policy(Comm& comm, PolicyTable& table, bool has_probabilities, const Names& states,
                   const std::string& source) {
  std::vector<PolicyTable::Line>& lines = table.lines;
  if (table.memory == Controller::Memory::stage) {
    const Index last = table.stages(comm) - 1;
    for (PolicyTable::Line& line : lines) line.next_memory = std::min(line.memory + 1, last);
  }
  table.sort();
  agree(comm, [&] {
    auto kept = lines.begin();
    for (auto line = lines.begin(); line != lines.end();) {
      const auto first = kept;
      const std::pair draw{line->state, line->memory};
      const auto refuse = [&](const std::string& fault, std::string_view remedy) {
        const std::string when =
            table.memory == Controller::Memory::none
                ? ""
                : fmt::format(" at {} {}",
                              table.memory == Controller::Memory::stage ? "stage" : "memory",
                              draw.second);
        throw InputError(
            source, fmt::format("state {}{} {}", states.shown(draw.first), when, fault), remedy);
      };
      double sum = 0;
      for (; line != lines.end() && std::pair(line->state, line->memory) == draw; ++line) {
        sum += line->probability;
        if (line->probability == 0) continue;
        if (has_probabilities || kept == first) {
          *kept++ = *line;
        } else if (first->action == markov::no_action) {
          *first = *line;
        } else if (first->action != line->action || first->next_memory != line->next_memory) {
          refuse("already has another action", "give it only one, or add a column 'probability'");
        }
      }
      if (!has_probabilities) continue;
      if (!(std::abs(sum - 1) <= markov::row_sum_slack))
        refuse(fmt::format("has probabilities that sum to {:.9g}", sum), "make them sum to 1");
      for (auto one = first; one != kept; ++one) one->probability /= sum;
    }
    lines.erase(kept, lines.end());
  });
}

PolicyTable read_policy(Comm& comm, const std::string& path, const StateBlock& states,
                        const Names& actions, const PolicyLimits& limits) {
  ReadPolicy read = agree(comm, [&] {
    const std::string file = solution_file(path, "policy.npy");
    if (!lowercase(file).ends_with(".npy")) return policy_in_table(file, states, actions, limits);
    const std::string list = path + "/states.csv";
    return policy_in_array(file, !states.names.variables.empty() && is_file(list) ? list : "",
                           states, limits);
  });
  const std::int64_t matched = allreduce(comm, std::ssize(read.table.lines), Sum{});
  if (matched < read.rows && (!read.may_have_strangers || matched == 0)) {
    throw AgreedError(InputError(
        path,
        fmt::format("{} of its {} rows name no state of the model", read.rows - matched, read.rows),
        "spell the states as the model does, and remove the others"));
  }
  settle_policy(comm, read.table, read.has_probabilities, states.names, path);
  return std::move(read.table);
}

}  // namespace dist::formats
