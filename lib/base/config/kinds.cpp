#include "base/config/kinds.hpp"

#include <fmt/core.h>

#include "base/strings.hpp"
#include "base/units.hpp"

namespace dist::config {
namespace {

std::string folded(std::string_view word) { return replaced(lowercase(trimmed(word)), '_', "-"); }

Kind<std::string> any_text(KindInfo info) {
  return {std::move(info),
          [](std::string_view typed) {
            const bool usable = !typed.empty() && typed.find('\0') == std::string_view::npos;
            return usable ? std::optional<std::string>(typed) : std::nullopt;
          },
          [](const std::string& value) { return value; }};
}

}  // namespace

Kind<double> real(const Bounds& bounds) {
  std::vector<std::string> limits;
  if (bounds.above) limits.push_back(fmt::format(" above {}", *bounds.above));
  if (bounds.at_least) limits.push_back(fmt::format(" of at least {}", *bounds.at_least));
  if (bounds.below) limits.push_back(fmt::format(" below {}", *bounds.below));
  if (bounds.at_most) limits.push_back(fmt::format(" at most {}", *bounds.at_most));
  return {{"a number" + joined(limits, " and"), "X"},
          [bounds](std::string_view typed) -> std::optional<double> {
            const std::optional<double> x = parse_real(typed);
            if (!x || (bounds.above && x <= bounds.above) || (bounds.below && x >= bounds.below) ||
                (bounds.at_least && x < bounds.at_least) ||
                (bounds.at_most && x > bounds.at_most)) {
              return {};
            }
            return x;
          },
          [](double x) { return fmt::format("{}", x); }};
}

Kind<std::int64_t> count(std::int64_t at_least, std::int64_t at_most) {
  const bool open = at_most == std::numeric_limits<std::int64_t>::max();
  return {{open ? fmt::format("a whole number of at least {}", at_least)
                : fmt::format("a whole number from {} to {}", at_least, format_count(at_most)),
           "N"},
          [=](std::string_view typed) {
            const std::optional<std::int64_t> n = parse_count(typed);
            return n >= at_least && n <= at_most ? n : std::nullopt;
          },
          [](std::int64_t n) { return std::to_string(n); }};
}

Kind<bool> boolean() {
  Kind<bool> kind = choice<bool>({{"true", true}, {"false", false}});
  kind.info = {"true or false", "", Form::boolean};
  return kind;
}

Kind<double> duration() {
  return {{R"(a duration such as "500ms", "90s", "10m" or "2h")", "TIME"},
          parse_duration,
          spell_duration};
}

Kind<std::string> scalar() { return any_text({"a number or a word", "VALUE", Form::scalar}); }
Kind<std::string> text() { return any_text({"text", "TEXT", Form::text}); }
Kind<std::string> path() { return any_text({"a path", "PATH", Form::path}); }
Kind<std::string> command_word() {
  Kind<std::string> kind = any_text({"text", "WORD", Form::command});
  kind.parse = [any = kind.parse](std::string_view word) { return word.empty() ? "" : any(word); };
  return kind;
}
Kind<std::string> input_path() { return any_text({"a path", "PATH", Form::input}); }

Kind<std::int64_t> or_word(Kind<std::int64_t> kind, const std::string& word, std::int64_t value) {
  kind.info.takes += fmt::format(", or \"{}\"", word);
  kind.info.keywords.push_back(word);
  return {kind.info,
          [=](std::string_view typed) { return folded(typed) == word ? value : kind.parse(typed); },
          [=](std::int64_t n) { return n == value ? word : kind.spell(n); }};
}

Kind<std::string> keyword(const std::vector<std::string>& words) {
  std::string takes;
  for (const std::string& word : words) {
    if (!takes.empty()) takes += &word == &words.back() ? " or " : ", ";
    takes += fmt::format("\"{}\"", word);
  }
  return {{takes, "NAME", Form::plain, words},
          [words](std::string_view typed) -> std::optional<std::string> {
            for (const std::string& word : words) {
              if (folded(word) == folded(typed)) return word;
            }
            return {};
          },
          [](const std::string& word) { return word; }};
}

}  // namespace dist::config
