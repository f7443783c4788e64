#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace dist::config {

enum class Form {
  plain,    // a number or a keyword; commas in a flag separate several
  boolean,  // its flag needs no value
  scalar,   // a number, a truth value or a word, kept as typed; commas in a flag separate several
  text,     // never split, always quoted
  path,     // text, made absolute
  command,  // a list of text, whose first item is made absolute if it has a slash
  input,    // a path that must exist, and whose checksum goes into the manifest
};

struct KindInfo {
  std::string takes;        // completes "tolerance takes ...": "a number above 0"
  std::string placeholder;  // in --help: "N"
  Form form = Form::plain;
  std::vector<std::string> keywords;  // for completion, and for "did you mean"
};

// How a key's value is typed and read. Files and flags both arrive as text, so a new kind needs
// only these two functions, with parse(spell(x)) == x.
template <class T>
struct Kind {
  KindInfo info;
  std::function<std::optional<T>(std::string_view)> parse;
  std::function<std::string(const T&)> spell;
};

// real({.at_least = 0, .below = 1})
struct Bounds {
  std::optional<double> above;
  std::optional<double> at_least;
  std::optional<double> below;
  std::optional<double> at_most;
};

Kind<double> real(const Bounds& bounds = {});
// For a member of any integer type.
Kind<std::int64_t> count(std::int64_t at_least,
                         std::int64_t at_most = std::numeric_limits<std::int64_t>::max());
Kind<bool> boolean();
Kind<double> duration();  // in seconds
Kind<std::string> scalar();
Kind<std::string> text();
Kind<std::string> path();
Kind<std::string> command_word();  // may be empty
Kind<std::string> input_path();    // a file, or a folder of .bin, .npy and .npz files

// or_word(count(0), "unbounded", -1) also takes "unbounded", and stores it as -1.
Kind<std::int64_t> or_word(Kind<std::int64_t> kind, const std::string& word, std::int64_t value);

// One of these words, in any letter case and with _ for -.
Kind<std::string> keyword(const std::vector<std::string>& words);

// choice<Objective>({{"min", Objective::minimize}, {"max", Objective::maximize}})
template <class T>
Kind<T> choice(const std::vector<std::pair<std::string, T>>& named) {
  std::vector<std::string> words;
  words.reserve(named.size());
  for (const auto& entry : named) words.push_back(entry.first);
  const Kind<std::string> base = keyword(words);
  return {base.info,
          [named, base](std::string_view typed) -> std::optional<T> {
            const std::optional<std::string> word = base.parse(typed);
            for (const auto& [name, value] : named) {
              if (name == word) return value;
            }
            return {};
          },
          [named](const T& chosen) {
            for (const auto& [name, value] : named) {
              if (value == chosen) return name;
            }
            return std::string();
          }};
}

}  // namespace dist::config
