#include "runner/batch/status.hpp"

#include <fmt/core.h>

#include <map>

#include "base/strings.hpp"
#include "base/text_table.hpp"
#include "base/units.hpp"
#include "commands/commands.hpp"
#include "runner/record/folder.hpp"

namespace dist::cli {
namespace {

using batch::States;
using record::Value;

std::string as_json(const States& states) {
  Value runs = Value::list();
  for (const auto& [name, state] : states) {
    runs.push(Value::object({{"run", name},
                             {"state", state.name},
                             {"seconds", state.seconds},
                             {"detail", state.detail}}));
  }
  return record::to_indented_json(
             Value::object({{"format", record::folder_format}, {"runs", runs}})) +
         "\n";
}

std::string as_table(const States& states) {
  TextTable table{.header = {"run", "state", "time", ""}};
  std::map<std::string, int> counts;
  for (const auto& [name, state] : states) {
    ++counts[state.name];
    const std::string time = state.seconds.is_null() ? "" : format_duration(state.seconds.number());
    table.rows.push_back({name, state.name, time, state.detail});
  }
  const std::string text = table.aligned();
  std::vector<std::string> tally;
  tally.reserve(counts.size());
  for (const auto& [name, count] : counts) tally.push_back(fmt::format("{} {}", count, name));
  return states.size() == 1
             ? text
             : fmt::format("{}{} runs: {}\n", text, states.size(), joined(tally, ", "));
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show whether runs are queued, running, done, failed or lost",
          .operands = {{"DIR", "A run, a sweep, or a folder of them such as runs"}},
          .flags = {{"json", "", "Print the states as JSON"}},
          .examples = {{"watch dist status runs/study", "Follow a sweep"}},
          .run = [](const Arguments& arguments) {
            const States states = batch::states_under(arguments.operands.front());
            print(arguments.has("json") ? as_json(states) : as_table(states));
            return ExitStatus::done;
          }};
}

}  // namespace dist::cli
