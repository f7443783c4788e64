#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/config/kinds.hpp"
#include "base/error.hpp"

namespace dist::config {

using Words = std::vector<std::string>;

// A value as the user gave it.
struct Setting {
  Words words;
  bool is_list = false;
  std::string where;  // "maze.toml:7" or "--tolerance"
};
using Settings = std::map<std::string, Setting, std::less<>>;

// The value of a key that holds a table, such as model.constants = { K = 4, p = 0.7 }.
using Entries = std::map<std::string, std::string>;

// A value that does not suit those of other keys. Its thrower need not know where the key was set.
struct KeyError : InputError {
  KeyError(std::string_view at_key, std::string_view cause, std::string_view remedy)
      : InputError("", cause, remedy), key(at_key) {}

  std::string key;
};

// One key, bound to the member that holds its value.
struct Option {
  std::string table;  // empty at the top level
  std::string name;
  std::string key;        // table.name
  std::string flag_name;  // without the dashes
  std::string help;
  KindInfo kind;
  bool is_list = false;
  std::optional<Words> default_words;  // what the member held when it was declared
  std::string example_toml;
  bool in_starter = false;
  bool changeable = false;
  bool sweepable = true;
  bool is_file_folder = false;
  bool is_listed_by_job = false;
  bool is_for_reading = false;
  Words excluded_keys;
  Words entry_fields;

  Entries* entries = nullptr;  // of a key that holds a table, which itself loads as unset
  std::function<bool(std::string_view)> accepts;
  std::function<void(const Words&)> store;
  std::function<std::optional<Words>()> load;  // nothing for an unset key

  // One entry of a table, as a key of its own: model.constants.K.
  Option entry(const std::string& entry_name) const;
  // Refuses this key's value in `settings`, if it is bad or excludes another one there.
  void check(const Settings& settings) const;

  // Each of these returns the option, so that they chain after Schema::add.

  // A flag other than the key's name: "model" for model.path.
  Option& flag(std::string flag) { return set(flag_name, std::move(flag)); }
  // A value in TOML syntax, which `dist init` shows in a comment when there is no default.
  Option& example(std::string toml) { return set(example_toml, std::move(toml)); }
  // A value in TOML syntax, which `dist init` sets so that its file runs as it is.
  Option& starter(std::string toml) { return set(in_starter, true).example(std::move(toml)); }
  // The key does not define the problem, so --resume accepts another value.
  Option& may_change() { return set(changeable, true); }
  // A path that is the experiment file's folder by default, or else the working directory.
  Option& file_folder_by_default() { return set(is_file_folder, true); }
  // Inputs whose paths may hold placeholders. The job checks them, and lists them for the manifest.
  Option& listed_by_job() { return set(is_listed_by_job, true); }
  // The key says how a file is read, so the library takes it among its FileKeys.
  Option& for_reading() { return set(is_for_reading, true); }
  // An entry of the table may be a table of these fields, which are then entries NAME.FIELD.
  Option& with_fields(Words fields) { return set(entry_fields, std::move(fields)); }
  // The two keys cannot both be set. A flag for either drops the other from the file.
  Option& excludes(std::string other_key) {
    excluded_keys.push_back(std::move(other_key));
    return *this;
  }

 private:
  template <class T>
  Option& set(T& member, T value) {
    member = std::move(value);
    return *this;
  }
};

struct Table {
  std::string name;
  std::string help;
};

// The keys of one job. It holds references to the job's members, and must not outlive them.
class Schema {
 public:
  // Keys that are added from now on belong to this table.
  void table(std::string name, std::string help);

  // `member` is a T, an optional<T> or a vector<T> (a list key), for a Kind<T>. What it holds now
  // is the default; an empty optional or string is unset. `help` is a phrase with no full stop.
  template <class Member, class T>
  Option& add(const std::string& name, Member& member, const Kind<T>& kind, std::string help);

  // A key that holds a table. Its flag takes NAME=VALUE,..., and each entry can be set or swept as
  // KEY.NAME. With an empty `name`, the entries make up the whole of the current table.
  Option& add_table(const std::string& name, Entries& member, const Kind<std::string>& kind,
                    std::string help);

  // Each name is a key or a whole table.
  void keep_out_of_sweeps(const Words& names);

  // Checks each setting and stores it in its member.
  void assign(const Settings& settings);

  // Throws an InputError that points at the line or flag that set `key`.
  [[noreturn]] void refuse(std::string_view key, std::string_view cause,
                           std::string_view remedy) const;
  // Calls `check`, and passes its KeyError to refuse().
  void locate_errors(const std::function<void()>& check) const;
  // For choosing a default. Every key that has a value counts as given in a run's config.toml,
  // so to refuse a key that makes no sense, give it an optional member and test that.
  bool given(std::string_view key) const { return places_.contains(key); }

  std::optional<Option> find(std::string_view key) const;
  // Throws an InputError that names the nearest known key.
  Option at(std::string_view key, std::string_view where) const;
  const std::deque<Option>& options() const { return options_; }
  // As options(), but with a table's present entries in its place.
  std::vector<Option> flattened() const;
  const std::vector<Table>& tables() const { return tables_; }

 private:
  Option& append(const std::string& name, const KindInfo& kind, std::string help);

  std::deque<Option> options_;
  std::vector<Table> tables_;
  std::map<std::string, std::string, std::less<>> places_;
};

// The candidate that `typed` is most likely a slip for; empty if none is close.
std::string nearest(std::string_view typed, const Words& candidates);

namespace detail {

template <class Member>
struct Holder {
  using Item = Member;
};
template <class T>
struct Holder<std::optional<T>> {
  using Item = T;
};
template <class T>
struct Holder<std::vector<T>> {
  using Item = T;
};

template <class Member, class Parse>
void store(Member& member, const Words& words, const Parse& parse) {
  using Item = typename Holder<Member>::Item;
  if constexpr (std::is_same_v<Member, std::vector<Item>>) {
    member.clear();
    for (const std::string& word : words) member.push_back(static_cast<Item>(*parse(word)));
  } else {
    member = static_cast<Item>(*parse(words.front()));
  }
}

}  // namespace detail

template <class Member, class T>
Option& Schema::add(const std::string& name, Member& member, const Kind<T>& kind,
                    std::string help) {
  using Item = typename detail::Holder<Member>::Item;
  constexpr bool is_list = std::is_same_v<Member, std::vector<Item>>;

  Option& option = append(name, kind.info, std::move(help));
  option.is_list = is_list;
  option.accepts = [parse = kind.parse](std::string_view word) {
    const std::optional<T> value = parse(word);
    if constexpr (!std::is_same_v<Item, T>) return value && std::in_range<Item>(*value);
    return value.has_value();
  };
  option.store = [&member, parse = kind.parse](const Words& words) {
    detail::store(member, words, parse);
  };
  option.load = [&member, spell = kind.spell]() -> std::optional<Words> {
    Words words;
    if constexpr (is_list) {
      for (const Item& item : member) words.push_back(spell(item));
    } else {
      const std::optional<Item> value = member;
      words.push_back(value ? spell(*value) : std::string());
      if (words.front().empty()) return {};
    }
    return words;
  };
  option.default_words = option.load();
  return option;
}

}  // namespace dist::config
