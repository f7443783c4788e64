#include "jobs/exec/placeholders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"

namespace dist::jobs {
namespace {

// The name in the {name} with which `text` starts; empty if it starts otherwise.
std::string leading_name(std::string_view text) {
  if (text.size() < 3 || text[0] != '{' || std::isdigit(static_cast<unsigned char>(text[1])) != 0)
    return "";
  const auto end = std::find_if(text.begin() + 1, text.end(), [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '_' && letter != '-';
  });
  return end != text.end() && *end == '}' ? std::string(text.begin() + 1, end) : "";
}

// `refuse` is given an unknown name and where it stands, and throws.
std::string fill_names(std::string_view word, const PlaceholderValues& value_of,
                       bool fills_after_dollar,
                       const std::function<void(const std::string&, std::size_t)>& refuse) {
  std::string filled;
  for (std::size_t at = 0; at < word.size();) {
    const std::string quoted = word[at] == '{' ? leading_name(word.substr(at + 1)) : "";
    if (!quoted.empty() && word.substr(at + quoted.size() + 3).starts_with('}')) {
      filled += word.substr(at + 1, quoted.size() + 2);
      at += quoted.size() + 4;
      continue;
    }
    const std::string name = leading_name(word.substr(at));
    const bool follows_dollar = at > 0 && word[at - 1] == '$';
    const bool is_text = name.empty() || (follows_dollar && !fills_after_dollar);
    if (const auto value = is_text ? std::nullopt : value_of(name)) {
      filled += *value;
      at += name.size() + 2;
      continue;
    }
    if (!is_text && !follows_dollar && !name.starts_with('-')) refuse(name, at);
    filled += word[at++];
  }
  return filled;
}

InputError unknown_name(std::string_view where, std::string_view what, const std::string& name) {
  return {where, fmt::format("{} has {{{}}}, which is no parameter", what, name),
          fmt::format("set {0} under [parameters], or write {{{{{0}}}}} for the text", name)};
}

}  // namespace

std::string fill_placeholders(std::string_view word, const PlaceholderValues& value_of,
                              std::string_view what) {
  return fill_names(word, value_of, true, [&](const std::string& name, std::size_t /*at*/) {
    throw unknown_name("", what, name);
  });
}

std::string fill_template(std::string_view text, const PlaceholderValues& value_of,
                          const std::string& path) {
  return fill_names(text, value_of, false, [&](const std::string& name, std::size_t at) {
    const auto line = 1 + std::ranges::count(text.substr(0, at), '\n');
    throw unknown_name(fmt::format("{}:{}", path, line), "the template", name);
  });
}

}  // namespace dist::jobs
