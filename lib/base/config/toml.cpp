#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <fstream>

#include "base/config/experiment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/strings.hpp"

namespace dist::config {
namespace {

constexpr std::streamsize max_file_bytes = 1 << 20;
constexpr int max_key_parts = 256;

// Through a stream, so that a pipe will do: dist vi-solve <(dist init vi-solve).
std::string read_text(const std::string& path) {
  if (is_folder(path)) throw InputError(path, "is a folder", "name an experiment file");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(path, "cannot read: " + last_system_error(), "check the path");
  std::string text(max_file_bytes + 1, '\0');
  file.read(text.data(), max_file_bytes + 1);
  if (file.gcount() > max_file_bytes) {
    throw InputError(path, "an experiment file may have at most 1 MiB",
                     "name a TOML file here; data goes under a key or its flag");
  }
  text.resize(file.gcount());
  return text;
}

// toml++ limits nested arrays and inline tables, but a.a.a... would overflow its stack.
void limit_nesting(std::string_view text, const std::string& where) {
  int parts = 0;
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == '\n' || text[at] == ',') parts = 0;
    if (text[at] != '.' || text[at - 1] == '.' || ++parts < max_key_parts) continue;
    throw InputError(fmt::format("{}:{}", where, 1 + std::ranges::count(text.substr(0, at), '\n')),
                     fmt::format("tables are nested more than {} deep", max_key_parts),
                     "a key belongs to one table, as in run.ranks");
  }
}

std::string advice_on_syntax(std::string_view text, std::string_view line) {
  const auto has = [&](std::string_view part) { return line.find(part) != line.npos; };
  if (text.find('\0') != text.npos) return "save the file as UTF-8 text";
  if (has("“") || has("”") || has("‘")) return "use straight quotes: \"text\"";
  if (has("\u00a0")) return "replace the no-break space on that line by a plain one";
  if (has("\r")) return "save the file with LF or CRLF line ends";
  if (has("```")) return "remove the ``` lines that came with the text";
  if (has("\\")) return "put text that holds a backslash in single quotes";
  if (has(",") && !has("[")) return "write numbers as 0.5 and 10000, and lists as [1, 2]";
  return "write [table], key = 0.5 or key = \"text\", each key once; save the file as UTF-8";
}

toml::table parse_document(const std::string& text, const std::string& path) {
  limit_nesting(text, path);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const std::size_t number = error.source().begin.line;
    const Words lines = split(text, '\n');
    const std::string_view line =
        trimmed(lines[std::clamp<std::size_t>(number, 1, lines.size()) - 1]);
    throw InputError(fmt::format("{}:{}", path, number),
                     fmt::format("not valid TOML: {}", error.description()),
                     advice_on_syntax(text, line));
  }
}

std::string word_of(const toml::node& node, const std::string& where) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  if (node.is_array() || node.is_table()) {
    throw InputError(where, "a list or a table stands where a single value should",
                     "write tables as [table], and lists as [1, 2]");
  }
  throw InputError(where, "no key takes a date or a time of day", "put the value in quotes");
}

Setting setting_of(const toml::node& node, const std::string& where) {
  const toml::array* array = node.as_array();
  if (array == nullptr) return {{word_of(node, where)}, false, where};
  Setting setting{{}, true, where};
  for (const toml::node& item : *array) setting.words.push_back(word_of(item, where));
  return setting;
}

std::vector<Setting> items_of(const toml::node& node, const std::string& where) {
  const toml::array* array = node.as_array();
  if (array == nullptr) return {setting_of(node, where)};
  std::vector<Setting> items;
  for (const toml::node& item : *array) items.push_back(setting_of(item, where));
  return items;
}

struct Leaf {
  std::string key;
  const toml::node* node;
};

void collect_leaves(const toml::table& table, const std::string& prefix,
                    std::vector<Leaf>& leaves) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    if (const toml::table* inner = node.as_table()) {
      collect_leaves(*inner, key + ".", leaves);
    } else {
      leaves.push_back({key, &node});
    }
  }
}

void add_leaf(Experiment& experiment, const Leaf& leaf) {
  const std::string where = fmt::format("{}:{}", experiment.file, leaf.node->source().begin.line);
  const bool is_axis = leaf.key.starts_with("sweep.") && std::ranges::count(leaf.key, '.') > 1;
  bool is_new = true;
  if (leaf.key == "job") {
    experiment.job = {{word_of(*leaf.node, where)}, false, where};
  } else if (is_axis) {
    Axis axis{leaf.key.substr(leaf.key.find('.') + 1), items_of(*leaf.node, where)};
    if (axis.values.empty()) {
      throw InputError(where, fmt::format("the sweep over {} has no values", axis.key), "");
    }
    is_new = std::ranges::count(experiment.axes, axis.key, &Axis::key) == 0;
    experiment.axes.push_back(std::move(axis));
  } else {
    is_new = experiment.settings.emplace(leaf.key, setting_of(*leaf.node, where)).second;
  }
  if (!is_new) throw InputError(where, fmt::format("{} is set twice", leaf.key), "keep one");
}

}  // namespace

Experiment read_experiment(const std::string& path) {
  const toml::table document = parse_document(read_text(path), path);
  Experiment experiment{.file = path};
  for (const auto& [name, node] : document) {
    if (node.is_table()) experiment.tables.emplace_back(name.str());
  }
  std::vector<Leaf> leaves;
  collect_leaves(document, "", leaves);
  std::ranges::sort(leaves, [](const Leaf& a, const Leaf& b) {
    return a.node->source().begin < b.node->source().begin;
  });
  for (const Leaf& leaf : leaves) add_leaf(experiment, leaf);
  return experiment;
}

bool begins_as_toml(const std::string& path) {
  const InputFile file(path);
  std::string head = file.read_at(0, std::min<std::int64_t>(file.size(), max_file_bytes));
  if (head.starts_with("\xEF\xBB\xBF")) head.erase(0, 3);
  for (const std::string& whole : split(head, '\n')) {
    const std::string_view line = trimmed(std::string_view(whole).substr(0, whole.find('#')));
    if (line.empty()) continue;
    const bool is_table = line.starts_with('[') && line.ends_with(']');
    const std::size_t end = is_table ? line.size() : line.find('=');
    if (end == line.npos) return false;
    // The library knows what a key may look like, and `const N` is none.
    try {
      parse_document(std::string(line.substr(0, end)) + (is_table ? "" : "= 0"), path);
      return true;
    } catch (const InputError&) {
      return false;
    }
  }
  return true;
}

std::vector<Setting> parse_toml_value(const std::string& text, const std::string& where) {
  limit_nesting(text, where);
  try {
    return items_of(*toml::parse("value = " + text).get("value"), where);
  } catch (const toml::parse_error& error) {
    throw InputError(where, fmt::format("not a valid TOML value: {}", error.description()),
                     R"(write a list as [1, 2] or ["a", "b"], in quotes for the shell)");
  }
}

}  // namespace dist::config
