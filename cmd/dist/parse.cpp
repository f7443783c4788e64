#include "parse.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "base/strings.hpp"
#include "help.hpp"

namespace dist::cli {
namespace {

// A switch may be given a value, as in --submit=no. That of a key may also be swept.
std::string truth_of(const Flag& flag, const std::string& value) {
  const std::string word = lowercase(value);
  for (const char* yes : {"true", "yes", "y", "on", "1"}) {
    if (word == yes) return "true";
  }
  for (const char* no : {"false", "no", "n", "off", "0"}) {
    if (word == no) return "false";
  }
  if (flag.negatable) return value;
  throw InputError("--" + flag.name, fmt::format("takes true or false, not \"{:.80}\"", value),
                   "give the flag with no value, or leave it out");
}

void add_flag(CLI::App& app, const Flag& flag, Arguments& arguments) {
  std::string names = "--" + flag.name;
  if (flag.letter != '\0') names += fmt::format(",-{}", flag.letter);
  if (flag.negatable) names += ",!--no-" + flag.name;
  CLI::Option* option = flag.placeholder.empty()
                            ? app.add_flag(names)
                            : app.add_option(names)->type_name("value")->expected(1);
  option->take_all()->trigger_on_parse()->each([&arguments, &flag](const std::string& value) {
    arguments.flags.push_back(
        {flag.name, flag.placeholder.empty() ? truth_of(flag, value) : value});
  });
}

// People type `--normalize false`, which CLI11 would take for a switch and an operand.
std::vector<std::string> with_truth_values_attached(const Command& command,
                                                    const std::vector<std::string>& line) {
  std::vector<std::string> words;
  for (auto word = line.begin() + 2; word != line.end(); ++word) {
    const auto follows = [&](const Flag& flag) {
      return flag.negatable && "--" + flag.name == word[-1];
    };
    // CLI11 would take --submit=$UNSET for --submit.
    for (const Flag& flag : command.flags) {
      if (flag.placeholder.empty() && *word == "--" + flag.name + "=") truth_of(flag, "");
    }
    const bool is_truth = word->starts_with("true,") || word->starts_with("false,") ||
                          config::boolean().parse(*word).has_value();
    if (is_truth && std::ranges::any_of(command.flags, follows)) {
      words.back() += "=" + *word;
    } else {
      words.push_back(*word);
    }
  }
  return words;
}

// Turns `--train a b`, which a shell makes of a pattern, into `--train a --train b`.
std::vector<std::string> with_flags_repeated(const Command& command,
                                             const std::vector<std::string>& given) {
  std::vector<std::string> words;
  for (auto word = given.begin(); word != given.end();) {
    const std::string name = word->substr(0, word->find('='));
    const auto flag = std::ranges::find_if(command.flags, [&](const Flag& one) {
      return one.takes_further && name == "--" + one.name;
    });
    words.push_back(*word++);
    if (flag == command.flags.end()) continue;
    if (words.back() == name && word != given.end()) words.push_back(*word++);
    while (word != given.end() && !word->starts_with('-') && flag->takes_further(*word)) {
      words.insert(words.end(), {name, *word++});
    }
  }
  return words;
}

[[noreturn]] void refuse_flag(const Command& command, const std::string& word) {
  const std::string typed = word.substr(0, word.find('='));
  config::Words names;
  for (const Flag& flag : command.flags) names.push_back(flag.name);
  const std::string meant =
      config::nearest(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())), names);
  throw InputError("", fmt::format("{} has no flag {}", command.name, typed),
                   meant.empty() ? fmt::format("see `dist {} --help`", command.name)
                                 : fmt::format("did you mean --{}?", meant));
}

void count_operands(const Command& command, const std::vector<std::string>& given) {
  using Count = Operand::Count;
  const std::string usage = "usage: " + usage_of(command);
  const std::vector<Operand>& wanted = command.operands;
  if (given.size() < wanted.size() && wanted[given.size()].count != Count::optional) {
    throw InputError("", fmt::format("{} needs {}", command.name, wanted[given.size()].name),
                     usage);
  }
  if (given.size() > wanted.size() &&
      (wanted.empty() || wanted.back().count != Count::one_or_more)) {
    throw InputError("", fmt::format("\"{}\" is one argument too many", given[wanted.size()]),
                     usage);
  }
}

}  // namespace

Arguments parse_arguments(const Command& command, const std::vector<std::string>& line) {
  Arguments arguments{.line = line};
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  const Flag help{.name = "help", .letter = 'h'};
  add_flag(app, help, arguments);
  for (const Flag& flag : command.flags) add_flag(app, flag, arguments);

  std::vector<std::string> words =
      with_flags_repeated(command, with_truth_values_attached(command, line));
  std::ranges::reverse(words);
  try {
    app.parse(std::move(words));
  } catch (const CLI::ParseError& error) {
    throw InputError("", error.what(), fmt::format("see `dist {} --help`", command.name));
  }

  bool flags_ended = false;
  for (const std::string& word : app.remaining()) {
    if (!flags_ended && word == "--") {
      flags_ended = true;
    } else if (!flags_ended && word.size() > 1 && word.starts_with('-')) {
      refuse_flag(command, word);
    } else {
      arguments.operands.push_back(word);
    }
  }
  if (!arguments.has("help")) count_operands(command, arguments.operands);
  return arguments;
}

}  // namespace dist::cli
