#include "markov/input/solution.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/text/csv.hpp"
#include "formats/text/numbers.hpp"
#include "markov/input/label_set.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/collective/shared_output.hpp"

namespace dist::formats {
namespace {

// Writes `header`, then every rank's piece 0 in rank order, then every rank's piece 1, and so on.
void write_together(Comm& comm, const std::string& path, const std::string& header,
                    std::int64_t count,
                    const std::function<std::string(std::int64_t)>& make_piece) {
  SharedOutput::write(comm, path, [&](SharedOutput& output) {
    output.append_once(header);
    for (std::int64_t i = 0; i < count; ++i) output.append(make_piece(i));
  });
}

void write_stages(Comm& comm, const std::string& path, const std::string& header,
                  const SolutionBlock& solution,
                  const std::function<std::string(std::int64_t)>& make_stage) {
  write_together(comm, path, header, std::max<std::int64_t>(solution.horizon, 1), make_stage);
}

template <class T>
std::span<const T> stage_of(const SolutionBlock& solution, std::span<const T> all,
                            std::int64_t stage) {
  const std::int64_t states = solution.states.range.size();
  return all.subspan(std::ssize(all) - (stage + 1) * states, states);
}

void append_figure(std::string& text, double figure) {
  text += ',';
  if (!std::isnan(figure)) append_number(text, figure + 0.0);  // which turns -0 into 0
}

void append_choice(std::string& text, double value, Index action, const Names& action_names) {
  append_figure(text, value);
  text += ',';
  if (action != markov::no_action) append_text_cell(text, action_names[action]);
}

std::vector<std::string> apart_from(const std::vector<std::string>& variables,
                                    const std::set<std::string>& other_columns) {
  std::vector<std::string> names = variables;
  for (std::string& name : names) {
    const bool is_taken = other_columns.contains(lowercase(name));
    while (is_taken && std::ranges::count(variables, name) > 0) name += '_';
  }
  return names;
}

std::set<std::string> solution_columns(bool has_memory = false, bool is_randomised = false) {
  std::set<std::string> names{"stage", "state", "value", "action"};
  if (has_memory) names.insert({"memory", "next_memory"});
  if (is_randomised) names.insert("probability");
  return names;
}

std::string csv_rows(const SolutionBlock& solution, std::int64_t stage) {
  const std::span<const double> values = stage_of(solution, solution.values, stage);
  const std::span<const Index> actions = stage_of(solution, solution.actions, stage);
  const std::string lead = solution.horizon > 0 ? fmt::format("{},", stage) : "";
  std::string text;
  for (Index i = 0; i < std::ssize(values); ++i) {
    append_state(text += lead, solution.states.names,
                 static_cast<Index>(solution.states.range.begin + i));
    append_choice(text, values[i], actions[i], solution.action_names);
    if (solution.gains) append_figure(text, (*solution.gains)[i]);
    text += '\n';
  }
  return text;
}

template <class T>
void write_array(Comm& comm, const std::string& path, std::string_view dtype,
                 const SolutionBlock& solution, std::span<const T> all) {
  std::vector<std::int64_t> shape{solution.states.total_states};
  if (solution.horizon > 0) shape.insert(shape.begin(), solution.horizon);
  write_stages(comm, path, npy_header(dtype, shape), solution, [&](std::int64_t stage) {
    const std::span<const T> items = stage_of(solution, all, stage);
    return std::string(reinterpret_cast<const char*>(items.data()), items.size_bytes());
  });
}

void write_labels(Comm& comm, const std::string& path, const std::string& header,
                  const LabelList& labels) {
  write_together(comm, path, header, 1, [&](std::int64_t /*piece*/) {
    std::string text;
    for (Index i = 0; i < labels.size(); ++i) {
      append_text_cell(text, labels[i]);
      text += '\n';
    }
    return text;
  });
}

EarlierValues read_array(const std::string& path, const StateBlock& states) {
  StoredArray array = open_npy(path);
  if (!array.holds_reals()) {
    throw InputError(path, "holds whole numbers, as a policy does, and not values",
                     "start from values.npy, or save the values as floating-point numbers");
  }
  if (array.shape() != std::vector{states.total_states}) {
    throw InputError(path,
                     fmt::format("its shape is {}, but the model has {} states", array.shape_text(),
                                 states.total_states),
                     "start from one value for each state");
  }
  std::vector<double> values = array.read_rows(states.range.begin, states.range.size());
  const auto bad = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
  if (bad != values.end()) {
    throw InputError(
        path, fmt::format("element {} is {}", states.range.begin + (bad - values.begin()), *bad),
        "start from numbers");
  }
  return {std::move(values)};
}

// A solution is far smaller than its model, so every rank reads it all and keeps its own states.
EarlierValues read_table(const std::string& path, const StateBlock& states) {
  const CsvLayout layout = read_layout(path, {}, {.names = {"state", "value"}});
  CsvLayout own = layout;
  take_variable_columns(own, states.names);
  const std::optional<std::size_t> label_column = own.find("state");
  const std::optional<std::size_t> value_column = own.find("value");
  if (!label_column || !value_column) {
    throw InputError(path, "has no columns 'state' and 'value'",
                     "start from a run folder, its solution.csv, or a .npy of values");
  }
  const NameIndex mine(states.names, states.range);

  EarlierValues earlier{std::vector<double>(states.range.size()), states.range.size()};
  std::vector<bool> found(states.range.size());
  for (CsvReader reader(layout); reader.next_row();) {
    const std::optional<Index> state = mine.find(reader.text(*label_column));
    if (!state || found[*state]) continue;
    found[*state] = true;
    const double value = reader.try_number(*value_column).value_or(0);
    earlier.values[*state] = std::isinf(value) ? value : reader.number(*value_column);
    --earlier.missing;
  }
  return earlier;
}

}  // namespace

std::string variable_columns(const std::vector<std::string>& variables,
                             const std::set<std::string>& other_columns) {
  std::string header;
  for (const std::string& name : apart_from(variables, other_columns)) header += ',' + name;
  return header;
}

std::vector<std::size_t> take_variable_columns(CsvLayout& layout, const Names& states) {
  std::vector<std::size_t> found;
  const auto take = [&](const std::string& name, bool is_exact) {
    const auto column = std::ranges::find_if(layout.columns, [&](const CsvColumn& one) {
      return is_exact ? one.name == name : lowercase(one.name) == lowercase(name);
    });
    if (column == layout.columns.end()) return false;
    found.push_back(column->index);
    layout.columns.erase(column);
    return true;
  };
  const std::vector<std::string> plain = apart_from(states.variables, solution_columns());
  std::set<std::string> all_columns = solution_columns(true, true);
  all_columns.insert("gain");
  const std::vector<std::string> renamed = apart_from(states.variables, all_columns);
  for (std::size_t k = 0; k < plain.size(); ++k) {
    if (!take(renamed[k], true) && !take(plain[k], true)) take(plain[k], false);
  }
  return found;
}

std::string state_header(const Names& states, bool has_gain) {
  std::set<std::string> columns = solution_columns();
  if (has_gain) columns.insert("gain");
  return "state" + variable_columns(states.variables, columns);
}

void append_state(std::string& text, const Names& states, Index state) {
  append_text_cell(text, states[state]);
  for (std::size_t k = 0; k < states.variables.size(); ++k)
    (text += ',') += states.value_of(state, k);
}

std::vector<std::string> write_solution(Comm& comm, const std::string& folder,
                                        const SolutionBlock& solution, SolutionFormat format) {
  std::vector<std::string> written;
  const auto path_of = [&](const char* name) { return folder + '/' + written.emplace_back(name); };
  if (format == SolutionFormat::csv) {
    const std::string header = (solution.horizon > 0 ? "stage," : "") +
                               state_header(solution.states.names, solution.gains.has_value()) +
                               (solution.gains ? ",value,action,gain\n" : ",value,action\n");
    write_stages(comm, path_of("solution.csv"), header, solution,
                 [&](std::int64_t stage) { return csv_rows(solution, stage); });
    return written;
  }
  write_array(comm, path_of("values.npy"), "<f8", solution, solution.values);
  write_array(comm, path_of("policy.npy"), "<i4", solution, solution.actions);
  if (solution.gains) write_array(comm, path_of("gains.npy"), "<f8", solution, *solution.gains);
  if (const LabelList& actions = solution.action_names.list; actions.size() > 0) {
    const StateBlock& states = solution.states;
    write_together(comm, path_of("states.csv"), state_header(states.names) + '\n', 1,
                   [&](std::int64_t /*piece*/) {
                     std::string text;
                     for (auto state = static_cast<Index>(states.range.begin);
                          state < states.range.end; ++state) {
                       append_state(text, states.names, state);
                       text += '\n';
                     }
                     return text;
                   });
    write_labels(comm, path_of("actions.csv"), "action\n",
                 comm.rank() == 0 ? actions : LabelList());
  }
  return written;
}

std::vector<std::string> write_policy(Comm& comm, const std::string& folder,
                                      const StateBlock& states, const Names& action_names,
                                      const markov::PolicyTable& table, SolutionFormat format,
                                      std::optional<std::span<const double>> gains) {
  using Memory = markov::Controller::Memory;
  const bool is_randomised = table.is_randomised(comm),
             has_memory = table.memory == Memory::general;
  const std::int64_t stages = table.stages(comm);
  if (format == SolutionFormat::npy && !is_randomised && !has_memory &&
      allreduce(comm, std::ssize(table.lines), Sum{}) == stages * states.total_states) {
    std::vector<double> values(table.lines.size());
    for (const auto& line : table.lines)
      values[(stages - 1 - line.memory) * states.range.size() + line.state - states.range.begin] =
          line.value;
    return write_solution(comm, folder,
                          {states, action_names, table.memory == Memory::stage ? stages : 0, values,
                           actions_of(table, stages, states.range), gains},
                          format);
  }

  std::string header = has_memory                      ? "memory,state"
                       : table.memory == Memory::stage ? "stage,state"
                                                       : "state";
  std::set<std::string> own = solution_columns(has_memory, is_randomised);
  if (gains) own.insert("gain");
  header += variable_columns(states.names.variables, own);
  header += fmt::format(",value,action{}{}{}\n", gains ? ",gain" : "",
                        has_memory ? ",next_memory" : "", is_randomised ? ",probability" : "");

  std::vector<Index> memories;
  for (const auto& line : table.lines) {
    if (memories.empty() || memories.back() != line.memory) memories.push_back(line.memory);
  }
  memories = allgather_joined(comm, memories);
  std::ranges::sort(memories);
  memories.erase(std::unique(memories.begin(), memories.end()), memories.end());
  auto line = table.lines.begin();
  write_together(comm, folder + "/solution.csv", header, std::ssize(memories),
                 [&](std::int64_t piece) {
                   const std::string lead =
                       table.memory == Memory::none ? "" : fmt::format("{},", memories[piece]);
                   std::string text;
                   for (; line != table.lines.end() && line->memory == memories[piece]; ++line) {
                     append_state(text += lead, states.names, line->state);
                     append_choice(text, line->value, line->action, action_names);
                     if (gains) append_figure(text, (*gains)[line->state - states.range.begin]);
                     if (has_memory) (text += ',') += std::to_string(line->next_memory);
                     if (is_randomised) append_number(text += ',', line->probability);
                     text += '\n';
                   }
                   return text;
                 });
  return {"solution.csv"};
}

std::string solution_file(const std::string& path, const std::string& array) {
  if (!is_folder(path)) return path;
  for (const std::string& file : {path + "/solution.csv", fmt::format("{}/{}", path, array)}) {
    if (is_file(file)) return file;
  }
  throw InputError(
      path, "the folder holds no solution.csv or " + array,
      "name a finished run of vi-solve; a stopped one must be resumed first (--resume)");
}

Index find_state(Comm& comm, const StateBlock& states, const std::string& label,
                 std::string_view key) {
  const std::optional<Index> mine = NameIndex(states.names, states.range).find(label);
  const std::int64_t state = allreduce(comm, mine ? states.range.begin + *mine : -1, Max{});
  if (state >= 0) return static_cast<Index>(state);
  throw AgreedError(
      InputError("", fmt::format("{} names {}, which is not a state", key, in_quotes(label)),
                 "check its spelling"));
}

EarlierValues read_values(Comm& comm, const std::string& path, const StateBlock& states) {
  EarlierValues earlier = agree(comm, [&] {
    const std::string file = solution_file(path, "values.npy");
    return lowercase(file).ends_with(".npy") ? read_array(file, states) : read_table(file, states);
  });
  earlier.missing = allreduce(comm, earlier.missing, Sum{});
  if (earlier.missing == states.total_states) {
    throw AgreedError(InputError(path, "none of its states is in this model",
                                 "start from a solution of this model, or of one like it"));
  }
  return earlier;
}

}  // namespace dist::formats
