#include "help.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/config/render.hpp"

namespace dist::cli {
namespace {

std::string entry(const std::string& term, const std::string& help, std::size_t column = 28) {
  const std::string margin(column, ' ');
  if (term.size() + 4 > column) return "  " + term + "\n" + config::wrapped(help, margin, margin);
  return config::wrapped(help, fmt::format("  {:{}}", term, column - 2), margin);
}

}  // namespace

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "dist runs distributed numerical jobs from a TOML file, the same on a laptop and on "
      "SLURM.\n\n"
      "Usage: dist COMMAND [arguments]\n\nCommands:\n";
  for (const Command& command : commands) text += entry(command.name, command.summary, 20);
  return text +
         "\nExamples:\n"
         "  dist init vi-solve > maze.toml\n"
         "  dist vi-solve maze.toml --ranks 4\n"
         "  dist slurm maze.toml --ranks 1,2,4,8 --submit\n\n"
         "`dist COMMAND --help` shows a command's options, and `dist --version` the version.\n";
}

std::string help_of(const Command& command) {
  std::string text = fmt::format("{}.\n\nUsage: {}\n", command.summary, usage_of(command));
  for (const Operand& operand : command.operands) text += entry(operand.name, operand.help);
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const Example& example : command.examples) {
    text += "  " + example.command + "\n" + config::wrapped(example.effect, "      ", "      ");
  }
  std::string group;
  for (const Flag& flag : command.flags) {
    if (flag.group.empty()) continue;
    if (flag.group != group) text += fmt::format("\n{}:\n", group = flag.group);
    text += entry(spelling_of(flag), flag.help);
  }
  return text;
}

std::string usage_of(const Command& command) {
  std::string text = "dist " + command.name;
  for (const Operand& operand : command.operands) {
    switch (operand.count) {
      case Operand::Count::one: text += " " + operand.name; break;
      case Operand::Count::optional: text += " [" + operand.name + "]"; break;
      case Operand::Count::one_or_more: text += " " + operand.name + "..."; break;
    }
  }
  return command.flags.empty() ? text : text + " [options]";
}

std::string spelling_of(const Flag& flag) {
  std::string text = "--" + flag.name;
  if (flag.letter != '\0') text = fmt::format("-{}, {}", flag.letter, text);
  if (flag.negatable) text += ", --no-" + flag.name;
  return flag.placeholder.empty() ? text : text + " " + flag.placeholder;
}

}  // namespace dist::cli
