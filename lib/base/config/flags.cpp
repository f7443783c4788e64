#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/config/experiment.hpp"
#include "base/error.hpp"
#include "base/strings.hpp"

namespace dist::config {
namespace {

namespace fs = std::filesystem;

// Links are followed in the folders, as the kernel would for "..", but not in the last name,
// whose suffix tells the format.
std::string absolute_path(std::string word, const fs::path& base) {
  const char* home = std::getenv("HOME");
  if (word.starts_with("~/") && home != nullptr) word.replace(0, 1, home);
  while (word.size() > 1 && word.ends_with('/')) word.pop_back();
  const fs::path path = fs::absolute(base / word);
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(path.parent_path(), error);
  std::string result = error ? path : (folder / path.filename()).lexically_normal();
  if (result.size() > 1 && result.ends_with('/')) result.pop_back();
  return result;
}

void anchor_paths(Setting& setting, const Option& option, const fs::path& base) {
  if (option.kind.form != Form::path && option.kind.form != Form::input) return;
  for (std::string& word : setting.words) {
    const bool is_jobs = option.is_listed_by_job && word.starts_with('{');
    if (!word.empty() && !is_jobs) word = absolute_path(word, base);
  }
}

// A name with no slash is for the PATH, and a placeholder may yet turn into an absolute path.
void anchor_program(Setting& command, const Option& option, const fs::path& base) {
  if (option.kind.form != Form::command || command.words.empty()) return;
  std::string& program = command.words.front();
  if (program.find('/') != program.npos && !program.starts_with('{'))
    program = absolute_path(program, base);
}

// The values that flags gave one key.
struct Typed {
  Option option;
  std::vector<Setting> values;
  bool swept = false;
};

bool splits(const Option& option) {
  const Form form = option.kind.form;
  return form == Form::plain || form == Form::boolean || form == Form::scalar;
}

std::vector<Setting> values_in(const Option& option, const std::string& text,
                               const std::string& where) {
  if (!splits(option)) return {{{text}, false, where}};
  std::vector<Setting> values;
  for (const std::string& part : split(text, ',')) {
    const bool looks_like_digit_group = !values.empty() && part.size() > 1 && part[0] == '0' &&
                                        part.find_first_not_of("0123456789") == std::string::npos;
    if (looks_like_digit_group) {
      throw InputError(where, fmt::format("in \"{}\", the comma would separate two values", text),
                       "write numbers with a decimal point, and no separator between thousands");
    }
    values.push_back({{std::string(trimmed(part))}, false, where});
  }
  return values;
}

// A table's flag gives several entries, as in K=2,4,p=0.7. A comma starts the next entry only if a
// name and = follow it; any other comma belongs to the value, where it may make a sweep.
std::vector<Typed> read_value(const Option& option, const std::string& text,
                              const std::string& where, const Schema& schema) {
  if (option.entries == nullptr) return {{option, values_in(option, text, where)}};
  std::vector<std::pair<std::string, std::string>> entries;
  for (const std::string& part : split(text, ',')) {
    const std::size_t equals = part.find('=');
    const std::string key = fmt::format("{}.{}", option.key, trimmed(part.substr(0, equals)));
    if (equals != part.npos && (entries.empty() || schema.find(key))) {
      entries.emplace_back(key, part.substr(equals + 1));
    } else if (!entries.empty()) {
      entries.back().second += "," + part;
    } else {
      throw InputError(where, fmt::format("\"{:.80}\" has no value", part),
                       "write NAME=VALUE, and commas between several");
    }
  }
  std::vector<Typed> all;
  for (const auto& [key, value] : entries) {
    const Option entry = schema.at(key, where);
    all.push_back({entry, values_in(entry, std::string(trimmed(value)), where)});
  }
  return all;
}

std::vector<Typed> read_assignment(const Schema& schema, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) {
    throw InputError("--set", fmt::format("\"{}\" has no value", assignment),
                     "write --set table.key=value");
  }
  std::string key(trimmed(assignment.substr(0, equals)));
  const std::string text(trimmed(assignment.substr(equals + 1)));
  const std::string where = "--set " + key;
  const bool swept = key.starts_with("sweep.") && std::ranges::count(key, '.') > 1;
  if (swept) key.erase(0, key.find('.') + 1);
  const Option option = schema.at(key, "--set");
  if (text.find_first_of("[\"") == 0) return {{option, parse_toml_value(text, where), swept}};
  std::vector<Typed> all = read_value(option, text, where, schema);
  for (Typed& typed : all) typed.swept = swept;
  return all;
}

// A repeated flag adds to a list, or to a sweep over paths or labels; otherwise the last one wins.
void merge(std::vector<Typed>& all, Typed typed) {
  const Option& option = typed.option;
  for (Setting& value : typed.values) anchor_paths(value, option, ".");
  const auto earlier =
      std::ranges::find_if(all, [&](const Typed& other) { return other.option.key == option.key; });
  if (earlier == all.end()) {
    all.push_back(std::move(typed));
  } else if (!typed.swept && (option.is_list || (!splits(option) && option.sweepable))) {
    earlier->values.insert(earlier->values.end(), typed.values.begin(), typed.values.end());
  } else {
    *earlier = std::move(typed);
  }
}

std::vector<Typed> read_flags(const Schema& schema, const std::vector<FlagValue>& flags) {
  std::vector<Typed> all;
  for (const FlagValue& flag : flags) {
    const auto own = std::ranges::find(schema.options(), flag.name, &Option::flag_name);
    if (flag.name != "set" && own == schema.options().end()) continue;
    for (Typed& typed : flag.name == "set" ? read_assignment(schema, flag.value)
                                           : read_value(*own, flag.value, "--" + flag.name, schema))
      merge(all, std::move(typed));
  }
  return all;
}

void drop(Experiment& experiment, const std::string& key) {
  std::erase_if(experiment.settings, [&](const auto& entry) {
    return entry.first == key || entry.first.starts_with(key + ".");
  });
  std::erase_if(experiment.axes, [&](const Axis& axis) { return axis.key == key; });
}

void drop_rivals(Experiment& experiment, const Schema& schema, const Option& option) {
  for (const Option& other : schema.options()) {
    if (std::ranges::count(option.excluded_keys, other.key) > 0 ||
        std::ranges::count(other.excluded_keys, option.key) > 0) {
      drop(experiment, other.key);
    }
  }
}

void put(Experiment& experiment, Typed typed) {
  const Option& option = typed.option;
  const std::string where = typed.values.empty() ? "--set " + option.key : typed.values[0].where;
  drop(experiment, option.key);
  if (option.is_list && !typed.swept) {
    Setting list{{}, true, where};
    for (const Setting& value : typed.values) {
      list.words.insert(list.words.end(), value.words.begin(), value.words.end());
    }
    anchor_program(list, option, ".");
    experiment.settings[option.key] = std::move(list);
  } else if (typed.values.empty()) {
    throw InputError(where, "the list is empty", "");
  } else if (typed.values.size() == 1 && !typed.swept) {
    experiment.settings[option.key] = typed.values.front();
  } else {
    experiment.axes.push_back({option.key, std::move(typed.values)});
  }
}

}  // namespace

void apply_flags(Experiment& experiment, const Schema& schema,
                 const std::vector<FlagValue>& flags) {
  const fs::path base = fs::path(experiment.file).parent_path();
  for (auto& [key, setting] : experiment.settings) {
    const Option option = schema.at(key, setting.where);
    anchor_paths(setting, option, base);
    anchor_program(setting, option, base);
  }
  for (Axis& axis : experiment.axes) {
    const Option option = schema.at(axis.key, axis.values[0].where);
    for (Setting& value : axis.values) {
      anchor_paths(value, option, base);
      anchor_program(value, option, base);
    }
  }
  for (const Option& option : schema.options()) {
    if (option.is_file_folder)
      experiment.settings.insert({option.key, {{absolute_path(".", base)}}});
  }

  std::vector<Typed> typed = read_flags(schema, flags);
  for (const Typed& one : typed) drop_rivals(experiment, schema, one.option);
  for (Typed& one : typed) put(experiment, std::move(one));

  for (const Axis& axis : experiment.axes) {
    experiment.settings.erase(axis.key);
    if (schema.find(axis.key)->sweepable) continue;
    throw InputError(axis.values[0].where, fmt::format("{} cannot be swept", axis.key),
                     "give it one value");
  }
}

}  // namespace dist::config
