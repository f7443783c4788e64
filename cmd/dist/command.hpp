#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/config/experiment.hpp"
#include "runner/run/job.hpp"
#include "runner/run/terminal.hpp"

namespace dist::cli {

using run::Example;
using run::JobType;
using run::print;

struct Flag {
  std::string name;         // "output" for --output
  std::string placeholder;  // "FILE"; empty for a switch
  std::string help;
  char letter = '\0';                // 'o' for -o
  std::string group = "Options";     // its heading in --help; empty to leave it out
  bool negatable = false;            // a switch that also has --no-NAME
  std::vector<std::string> choices;  // for completion
  // If set, the words after its value are further values, for as long as this holds of them.
  std::function<bool(const std::string&)> takes_further;
};

struct Operand {
  enum class Count { one, optional, one_or_more };
  std::string name;  // "DIR"
  std::string help;
  Count count = Count::one;
  std::vector<std::string> choices;  // for completion
};

// A parsed command line.
struct Arguments {
  std::vector<std::string> operands;  // as many as the command declares
  std::vector<config::FlagValue>
      flags;                      // in the order typed; a switch's value is "true" or "false"
  std::vector<std::string> line;  // all of argv

  // The last value given.
  std::optional<std::string> value(std::string_view flag) const;
  bool has(std::string_view flag) const { return value(flag).value_or("false") != "false"; }
};

// A subcommand. Parsing, --help, the manual page and completion all come from this.
struct Command {
  std::string name;
  std::string summary;  // a phrase with no full stop
  std::vector<Operand> operands;
  std::vector<Flag> flags;
  std::vector<Example> examples;
  // May throw Error, which main prints and turns into the exit status.
  std::function<ExitStatus(const Arguments&)> run;
};

// The flags that stand for keys, each under the heading of its table.
std::vector<Flag> flags_of(const config::Schema& schema);
std::string flag_group(const std::string& table);
Flag set_flag();

}  // namespace dist::cli
