#include "learn/data/labels.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/numbers.hpp"
#include "learn/data/examples.hpp"

namespace dist::formats {
namespace {

std::optional<double> finite_number(std::string_view label) {
  const std::optional<double> value = parse_cell_number(label);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

bool is_whole(double value) { return value == std::trunc(value) && std::abs(value) < 0x1p53; }

// A whole number that a double may not hold, so that two such identifiers could merge.
bool is_long_integer(std::string_view label) {
  return label.find_first_not_of("+-0123456789") == label.npos &&
         !is_whole(finite_number(label).value_or(0));
}

bool marks_a_gap(std::string_view label) {
  return may_mark_gap(label) || std::isinf(parse_number(label).value_or(0));
}

}  // namespace

int LabelBook::add(std::string_view spelling, LabelUse use) {
  if (const auto known = numbers_.find(spelling); known != numbers_.end()) {
    uses_[known->second].rows += use.rows;
    return known->second;
  }
  spellings_.emplace_back(spelling);
  uses_.push_back(use);
  return numbers_.emplace(spelling, numbers_.size()).first->second;
}

std::string plain_spelling(double value) {
  if (is_whole(value)) return std::to_string(static_cast<std::int64_t>(value));
  std::string text;
  append_number(text, value);
  return text;
}

bool are_numbers(std::span<const std::string> labels) {
  return std::ranges::all_of(labels, [](const std::string& label) {
    return finite_number(label) && !is_long_integer(label);
  });
}

bool are_amounts(std::span<const std::string> classes, std::int64_t rows) {
  const std::int64_t count = std::ssize(classes);
  const bool repeat = 2 * count <= rows;
  if (count <= (repeat ? 20 : 10) || !are_numbers(classes)) return false;
  const double first = finite_number(classes.front()).value_or(0);
  const double last = finite_number(classes.back()).value_or(0);
  return !repeat || (first != 0 && first != 1) || last - first >= static_cast<double>(count);
}

std::vector<std::string> classes_of(const LabelBook& labels) {
  std::vector<std::string> classes = labels.spellings();
  std::ranges::sort(classes);
  if (!are_numbers(classes)) return classes;
  for (std::string& name : classes) name = plain_spelling(*finite_number(name));
  std::ranges::sort(classes, {}, finite_number);
  classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  return classes;
}

std::string check_labels(const LabelBook& labels, std::span<const std::string> paths, bool is_table,
                         bool are_listed) {
  const std::vector<std::string>& spellings = labels.spellings();
  const std::vector<LabelUse>& uses = labels.uses();
  static_assert(learn::max_classes == 10'000);
  if (uses.size() > learn::max_classes) throw InputError(paths[0], too_many_classes, choose_label);
  const auto about = [&](std::size_t i, std::string_view remark) {
    return fmt::format("{}: the label {} {}", locate(paths[uses[i].file], uses[i].offset),
                       in_quotes(spellings[i]), remark);
  };
  const auto refuse = [&](std::size_t i, std::string_view remark, std::string_view remedy) {
    throw InputError("", about(i, remark), remedy);
  };
  const std::int64_t classes = std::ssize(classes_of(labels));
  if (classes == 1) refuse(0, "is that of every row: a single class", choose_label);

  std::int64_t rows = 0;
  for (const LabelUse& use : uses) rows += use.rows;
  const auto gaps = std::ranges::count_if(spellings, marks_a_gap);
  const auto numbers =
      std::ranges::count_if(spellings, [](auto& it) { return !!finite_number(it); });
  const bool doubts_words = !are_listed && !are_numbers(spellings);
  const std::string or_list =
      fmt::format("; if every label is a class, add {} to data.categorical (--categorical)",
                  is_table ? "their column" : "'label'");
  constexpr std::int64_t too_many_for_chance = 10;
  std::map<std::string, std::string_view> by_outline;
  std::string doubt;
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    const std::optional<double> number = finite_number(spellings[i]);
    if (marks_a_gap(spellings[i]) && numbers > 0 && numbers + gaps == classes) {
      refuse(i, "is not a finite number, as the others are", "fill it in, or remove the row");
    }
    if (number && !is_whole(*number) && !is_long_integer(spellings[i]) && classes > 2) {
      refuse(i, fmt::format("is one of {} values, and looks like a measurement", classes),
             choose_label);
    }
    const bool stands_alone = uses[i].rows == 1 && !number && classes > 2 && rows >= 5 * classes;
    if (stands_alone && i == 0 && !is_table) {
      refuse(i, "is in the first row alone, which may be a title",
             "start a title with #, or move the row down");
    }
    if (!doubts_words) continue;
    if (classes > std::max(too_many_for_chance, rows / 2)) {
      refuse(i, fmt::format("is one of {} in {} rows", classes, rows),
             std::string(choose_label) + or_list);
    }
    const auto [first, is_new] = by_outline.emplace(outline_of(spellings[i]), spellings[i]);
    if (!is_new)
      refuse(i, "may be the class " + in_quotes(first->second), "spell them alike" + or_list);
    if (marks_a_gap(spellings[i]) && classes > 2) {
      refuse(i, "may mark a missing value", "fill it in, or remove the row" + or_list);
    }
    if (stands_alone && doubt.empty()) doubt = about(i, "makes a class of a single row");
  }
  return doubt;
}

std::vector<int> class_positions(const LabelBook& labels, std::span<const std::string> classes) {
  std::map<std::string_view, int> position_of;
  for (const std::string& name : classes) position_of.emplace(name, position_of.size());
  std::multimap<std::string, int> by_outline;  // filled when a label is spelled as no class is
  std::vector<int> positions;
  for (const std::string& spelling : labels.spellings()) {
    if (const auto found = position_of.find(spelling); found != position_of.end()) {
      positions.push_back(found->second);
      continue;
    }
    while (by_outline.size() < classes.size()) {
      by_outline.emplace(outline_of(classes[by_outline.size()]), by_outline.size());
    }
    const std::string outline = outline_of(spelling);
    positions.push_back(by_outline.count(outline) == 1 ? by_outline.find(outline)->second : -1);
  }
  return positions;
}

}  // namespace dist::formats
