#include "base/config/render.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.hpp"
#include "base/units.hpp"

namespace dist::config {
namespace {

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += code < 0x20 || code == 0x7f ? fmt::format("\\u{:04X}", code) : std::string{letter};
  }
  return quoted + '"';
}

std::string toml_scalar(const Option& option, const std::string& word) {
  if (option.kind.form == Form::boolean) return lowercase(word);
  if (option.kind.form == Form::plain) {
    if (const auto whole = parse_count(word)) return std::to_string(*whole);
    if (const auto real = parse_real(word)) return fmt::format("{}", *real);
  }
  return option.kind.form == Form::scalar && is_literal(word) ? word : toml_string(word);
}

std::string toml_axis(const Schema& schema, const Axis& axis) {
  Words items;
  for (const Setting& value : axis.values) {
    items.push_back(toml_value(*schema.find(axis.key), value.words));
  }
  return "[" + joined(items, ", ") + "]";
}

std::string starter_entry(const Option& option) {
  std::string help = option.help;
  if (option.kind.form == Form::plain) help += ". Takes " + takes(option);
  const std::string usual = default_value(option);
  std::string value = option.example_toml.empty() ? usual : option.example_toml;
  if (!usual.empty() && value != usual) help += " (default " + usual + ")";
  if (value.empty()) value = option.is_list ? "[]" : "...";
  if (option.name.empty()) return fmt::format("{}{}\n", option.in_starter ? "" : "# ", value);
  return wrapped(help + ".", "## ", "## ") +
         fmt::format("{}{} = {}\n", option.in_starter ? "" : "# ", option.name, value);
}

}  // namespace

bool is_literal(const std::string& word) {
  const std::optional<std::int64_t> whole = parse_count(word);
  const std::optional<double> real = parse_real(word);
  return word == "true" || word == "false" || (whole && word == std::to_string(*whole)) ||
         (real && word == fmt::format("{}", *real) && word.find_first_of(".e") != word.npos);
}

std::string toml_value(const Option& option, const Words& words) {
  Words items;
  for (const std::string& word : words) items.push_back(toml_scalar(option, word));
  return option.is_list ? "[" + joined(items, ", ") + "]" : items.front();
}

std::string takes(const Option& option) {
  if (option.entries != nullptr) return "a table of names, each with " + option.kind.takes;
  return option.kind.takes + (option.is_list ? " (one or a list)" : "");
}

std::string default_value(const Option& option) {
  const std::optional<Words>& words = option.default_words;
  return words && !words->empty() ? toml_value(option, *words) : "";
}

std::string render_config(const Schema& schema, std::string_view job,
                          const std::vector<Axis>& axes) {
  std::string text = fmt::format("job = {}\n", toml_string(job));
  const std::vector<Option> options = schema.flattened();
  for (const Table& table : schema.tables()) {
    std::string body;
    if (table.name == "sweep") {
      for (const Axis& axis : axes) {
        body += fmt::format("\"{}\" = {}\n", axis.key, toml_axis(schema, axis));
      }
    }
    for (const Option& option : options) {
      const std::optional<Words> words = option.table == table.name ? option.load() : std::nullopt;
      const bool idle =
          words == option.default_words && words && (table.name == "sweep" || words->empty());
      if (!words || idle || table.name == "slurm" || option.key == "run.out" ||
          std::ranges::count(axes, option.key, &Axis::key) > 0) {
        continue;
      }
      body += fmt::format("{} = {}\n", option.name, toml_value(option, *words));
    }
    if (!body.empty() && !table.name.empty()) text += fmt::format("\n[{}]\n", table.name);
    text += body;
  }
  return text;
}

std::string render_starter(const Schema& schema, std::string_view job) {
  std::string text = fmt::format(
      "## Run this file with `dist {0} FILE`. Paths are relative to it.\n"
      "## Remove the single # before a key to set it.\njob = \"{0}\"\n",
      job);
  for (const Table& table : schema.tables()) {
    if (!table.name.empty()) {
      text += fmt::format("\n{}[{}]\n", wrapped(table.help + ".", "## ", "## "), table.name);
    }
    for (const Option& option : schema.options()) {
      if (option.table == table.name) text += starter_entry(option);
    }
  }
  return text;
}

Words assignments(const Schema& schema, const Settings& settings, const std::vector<Axis>& axes) {
  Words all;
  for (const Option& option : schema.options()) {
    for (const auto& [key, setting] : settings) {
      if (key == option.key || key.starts_with(option.key + "."))
        all.push_back(key + "=" + toml_value(option, setting.words));
    }
  }
  for (const Axis& axis : axes) all.push_back("sweep." + axis.key + "=" + toml_axis(schema, axis));
  return all;
}

std::string wrapped(std::string_view text, std::string_view first, std::string_view rest,
                    std::size_t width) {
  std::string lines;
  std::string line(first);
  bool is_blank = true;
  for (const std::string& word : split(text, ' ')) {
    if (!is_blank && line.size() + word.size() >= width) {
      lines += line + "\n";
      line = rest;
    } else if (!is_blank) {
      line += ' ';
    }
    line += word;
    is_blank = false;
  }
  return lines + line + "\n";
}

}  // namespace dist::config
