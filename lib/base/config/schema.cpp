#include "base/config/schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <stdexcept>

#include "base/strings.hpp"
#include "base/units.hpp"

namespace dist::config {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t change = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({change, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string advice_on(const Option& option, const std::string& word) {
  const std::string meant = nearest(word, option.kind.keywords);
  if (!meant.empty()) return fmt::format("did you mean \"{}\"?", meant);
  if (option.accepts(replaced(word, ',', ".")) || option.accepts(replaced(word, ',', ""))) {
    return "write numbers with a decimal point, and no separator between thousands";
  }
  if (parse_real(word) && option.accepts(word + "s"))
    return fmt::format("add a unit, as in \"{}s\"", word);
  return "";
}

bool is_entry_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
}

void check_words(const Option& option, const Setting& setting) {
  if (option.entries != nullptr) {
    throw InputError(
        setting.where, fmt::format("{} takes a table of names", option.key),
        fmt::format("write {} = {{ NAME = VALUE }}, or set {}.NAME", option.flag_name, option.key));
  }
  if (setting.is_list && !option.is_list) {
    throw InputError(setting.where, fmt::format("{} takes one value, not a list", option.key),
                     option.sweepable ? fmt::format("to run each value, move the list under "
                                                    "[sweep], as \"{}\" = [...]",
                                                    option.key)
                                      : "");
  }
  for (const std::string& word : setting.words) {
    if (option.accepts(word)) continue;
    const bool too_large = parse_count(word) > std::numeric_limits<int>::max() &&
                           option.accepts(std::to_string(std::numeric_limits<int>::max()));
    throw InputError(
        setting.where,
        too_large ? fmt::format("{} is too large for {}", word, option.key)
                  : fmt::format("{} takes {}, not \"{:.80}\"", option.key, option.kind.takes, word),
        advice_on(option, word));
  }
}

}  // namespace

Option Option::entry(const std::string& entry_name) const {
  Option one = *this;
  one.name = name.empty() ? entry_name : name + "." + entry_name;
  one.key += "." + entry_name;
  one.flag_name = entry_name;
  one.entries = nullptr;
  one.store = [all = entries, entry_name](const Words& words) { (*all)[entry_name] = words[0]; };
  one.load = [all = entries, entry_name]() -> std::optional<Words> {
    if (!all->contains(entry_name)) return {};
    return Words{all->at(entry_name)};
  };
  return one;
}

void Option::check(const Settings& settings) const {
  const Setting& setting = settings.at(key);
  check_words(*this, setting);
  for (const std::string& other : excluded_keys) {
    if (!settings.contains(other)) continue;
    throw InputError(setting.where, fmt::format("{} and {} are both set", key, other),
                     "keep one of the two");
  }
}

void Schema::table(std::string name, std::string help) {
  tables_.push_back({std::move(name), std::move(help)});
}

Option& Schema::append(const std::string& name, const KindInfo& kind, std::string help) {
  if (tables_.empty()) tables_.emplace_back();
  const std::string& table = tables_.back().name;
  const std::string key = table.empty() || name.empty() ? table + name : table + "." + name;
  if (find(key)) throw std::logic_error(key + " is declared twice");
  return options_.emplace_back(
      Option{table, name, key, replaced(name, '_', "-"), std::move(help), kind});
}

Option& Schema::add_table(const std::string& name, Entries& member, const Kind<std::string>& kind,
                          std::string help) {
  Option& option = append(name, kind.info, std::move(help));
  if (name.empty()) option.flag_name = option.table;
  option.kind.placeholder = "NAME=VALUE,...";
  option.entries = &member;
  option.accepts = [parse = kind.parse](std::string_view word) { return parse(word).has_value(); };
  option.load = [] { return std::optional<Words>(); };
  return option;
}

void Schema::keep_out_of_sweeps(const Words& names) {
  for (Option& option : options_) {
    option.sweepable =
        std::ranges::count(names, option.key) + std::ranges::count(names, option.table) == 0;
  }
}

void Schema::assign(const Settings& settings) {
  for (const auto& [key, setting] : settings) {
    const Option option = at(key, setting.where);
    option.check(settings);
    option.store(setting.words);
    places_[key] = setting.where;
  }
}

void Schema::refuse(std::string_view key, std::string_view cause, std::string_view remedy) const {
  const auto place = places_.find(key);
  throw InputError(place == places_.end() ? "" : place->second, cause, remedy);
}

void Schema::locate_errors(const std::function<void()>& check) const {
  try {
    check();
  } catch (const KeyError& error) {
    refuse(error.key, error.what(), "");
  }
}

std::optional<Option> Schema::find(std::string_view key) const {
  for (const Option& option : options_) {
    if (option.key == key) return option;
    if (option.entries == nullptr || !key.starts_with(option.key + ".")) continue;
    const std::string name(key.substr(option.key.size() + 1));
    const std::size_t dot = name.find('.');
    if (is_entry_name(name.substr(0, dot)) &&
        (dot == name.npos || std::ranges::count(option.entry_fields, name.substr(dot + 1)) > 0))
      return option.entry(name);
  }
  return {};
}

std::vector<Option> Schema::flattened() const {
  std::vector<Option> all;
  for (const Option& option : options_) {
    if (option.entries == nullptr) {
      all.push_back(option);
    } else {
      for (const auto& [name, value] : *option.entries) all.push_back(option.entry(name));
    }
  }
  return all;
}

Option Schema::at(std::string_view key, std::string_view where) const {
  if (std::optional<Option> option = find(key)) return *std::move(option);
  Words keys;
  Words names;
  for (const Option& option : options_) {
    if (option.entries != nullptr && key.starts_with(option.key + ".")) {
      const std::string fields = joined(option.entry_fields, " and ");
      throw InputError(where, fmt::format("{:.80} is not a name in {}", key, option.key),
                       "use only letters, digits, _ and - in a name" +
                           (fields.empty() ? "" : ", and only the fields " + fields));
    }
    keys.push_back(option.key);
    names.push_back(option.name);
  }
  // A known name under the wrong table is a likelier slip than a misspelt table and name.
  const std::string name = nearest(key.substr(key.rfind('.') + 1), names);
  std::erase_if(
      keys, [&](const std::string& known) { return !name.empty() && find(known)->name != name; });
  const std::string meant = keys.size() == 1 ? keys.front() : nearest(key, keys);
  throw InputError(where, fmt::format("unknown key {:.80}", key),
                   meant.empty() ? "`dist init JOB` prints every key of a job"
                                 : fmt::format("did you mean {}?", meant));
}

std::string nearest(std::string_view typed, const Words& candidates) {
  const std::string word = lowercase(typed.substr(0, 80));
  std::string best;
  std::size_t best_distance = word.size() / 3 + 2;
  for (const std::string& candidate : candidates) {
    const bool shortened = word.size() >= 3 && candidate.starts_with(word) && candidate != word;
    const std::size_t distance = shortened ? 2 : edit_distance(word, candidate);
    if (distance >= best_distance || distance >= word.size()) continue;
    best = candidate;
    best_distance = distance;
  }
  return best;
}

}  // namespace dist::config
