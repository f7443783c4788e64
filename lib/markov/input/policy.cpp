#include "markov/input/policy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/text/csv.hpp"
#include "markov/input/label_set.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::formats {
namespace {

using Stages = std::vector<std::vector<Index>>;  // from the first to the last

Stages stages_in_array(const std::string& path, const StateBlock& states) {
  StoredArray array = open_npy(path);
  const std::vector<std::int64_t>& shape = array.shape();
  if (shape.empty() || shape.size() > 2 || shape.back() != states.total_states ||
      array.size() == 0 || (shape.size() == 2 && array.fortran_order())) {
    throw InputError(path,
                     fmt::format("its shape is {}, but the model has {} states", array.shape_text(),
                                 states.total_states),
                     "give one action for each state, or a row of them for each stage, in C order");
  }
  Stages stages(array.size() / states.total_states, std::vector<Index>(states.range.size()));
  for (std::int64_t stage = 0; stage < std::ssize(stages); ++stage) {
    array.read(stage * states.total_states + states.range.begin, std::span(stages[stage]));
  }
  return stages;
}

// Counts the rows of the table, and those that name a state of this block.
Stages stages_in_table(const std::string& path, const StateBlock& states, const Names& actions,
                       std::int64_t most_stages, std::int64_t& rows, std::int64_t& matched) {
  const CsvLayout layout = read_layout(path, {}, {.names = {"state", "action"}});
  const std::optional<std::size_t> state_column = layout.find("state");
  const std::optional<std::size_t> action_column = layout.find("action");
  const std::optional<std::size_t> stage_column = layout.find("stage");
  if (!state_column || !action_column) {
    throw InputError(path, "has no columns 'state' and 'action'",
                     "give a run folder, a table like its solution.csv, or a .npy of actions");
  }
  const NameIndex state_index(states.names, states.range);
  const NameIndex action_index(actions,
                               {0, actions.list.size() > 0 ? actions.list.size() : max_index});
  const std::vector<Index> blank(states.range.size(), markov::no_action);
  Stages stages{blank};
  for (CsvReader reader(layout); reader.next_row(); ++rows) {
    const double stage = stage_column ? reader.number(*stage_column) : 0;
    if (stage < 0 || stage >= static_cast<double>(most_stages) || stage != std::trunc(stage)) {
      reader.refuse(*stage_column, "the problem has no such stage",
                    "number the stages of a finite horizon from 0, or remove the column");
    }
    stages.resize(std::max(stages.size(), static_cast<std::size_t>(stage) + 1), blank);
    const std::optional<Index> state = state_index.find(reader.text(*state_column));
    matched += state.has_value();
    const std::string_view label = reader.cell(*action_column);
    if (!state || label.empty()) continue;
    const std::optional<Index> action = action_index.find(label);
    if (!action) {
      reader.refuse(*action_column, in_quotes(label) + " is not an action of the model",
                    "check its spelling");
    }
    Index& chosen = stages[static_cast<std::size_t>(stage)][*state];
    if (chosen != markov::no_action && chosen != *action) {
      reader.refuse(*action_column, "the state already has another action", "give it only one");
    }
    chosen = *action;
  }
  return stages;
}

}  // namespace

StoredPolicy read_policy(Comm& comm, const std::string& path, const StateBlock& states,
                         const Names& actions, std::int64_t most_stages) {
  std::int64_t rows = 0;
  std::int64_t matched = 0;
  Stages stages = agree(comm, [&] {
    const std::string file = solution_file(path, "policy.npy");
    return lowercase(file).ends_with(".npy")
               ? stages_in_array(file, states)
               : stages_in_table(file, states, actions, most_stages, rows, matched);
  });
  if (const std::int64_t strangers = rows - allreduce(comm, matched, Sum{}); strangers > 0) {
    throw AgreedError(InputError(
        path, fmt::format("{} of its {} rows name no state of the model", strangers, rows),
        "spell the states as the model does, and remove the others"));
  }
  StoredPolicy policy{.stages = std::ssize(stages)};
  std::ranges::reverse(stages);
  for (const auto& stage : stages) {
    policy.actions.insert(policy.actions.end(), stage.begin(), stage.end());
  }
  return policy;
}

}  // namespace dist::formats
