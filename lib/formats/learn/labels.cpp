#include "formats/learn/labels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/lines.hpp"
#include "formats/text/numbers.hpp"
#include "learn/examples.hpp"

namespace dist::formats {
namespace {

std::optional<double> finite_number(std::string_view label) {
  const std::optional<double> value = parse_cell_number(label);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

bool is_whole(double value) { return value == std::trunc(value) && std::abs(value) < 0x1p53; }

bool marks_a_gap(std::string_view label) {
  constexpr std::array marks{"na", "n/a", "#n/a", "null", "?", "inf", "+inf", "-inf"};
  return std::ranges::count(marks, lowercase(label)) > 0;
}

void refuse_unlikely(const LabelBook& labels, std::span<const std::string> paths,
                     std::size_t classes) {
  const std::vector<std::string>& spellings = labels.spellings();
  const auto numbers =
      std::ranges::count_if(spellings, [](const auto& s) { return finite_number(s).has_value(); });
  const auto gaps = std::ranges::count_if(spellings, marks_a_gap);
  std::int64_t rows = 0;
  for (const LabelUse& use : labels.uses()) rows += use.rows;

  for (std::size_t i = 0; i < spellings.size(); ++i) {
    const auto refuse = [&](std::string_view cause, std::string_view remedy) {
      const LabelUse& use = labels.uses()[i];
      throw InputError(locate(paths[use.file], use.offset),
                       fmt::format("the label {} {}", in_quotes(spellings[i]), cause), remedy);
    };
    const std::optional<double> number = finite_number(spellings[i]);
    if (marks_a_gap(spellings[i]) && numbers > 0 && numbers + gaps == std::ssize(spellings)) {
      refuse("is not a finite number, as the others are", "fill it in, or remove the row");
    }
    if (number && !is_whole(*number) && classes > 2) {
      refuse(fmt::format("is one of {} values, and looks like a measurement", classes),
             "to predict a number, use --loss squared");
    }
    if (i == 0 && !number && labels.uses()[i].rows == 1 && classes > 2 &&
        rows >= 5 * static_cast<std::int64_t>(classes)) {
      refuse("is in the first row alone, which may be a header or a title",
             "give a header's label column with --label NAME, remove a title, or move a row down");
    }
  }
}

}  // namespace

std::optional<int> LabelBook::add(std::string_view spelling, LabelUse use) {
  if (const auto known = numbers_.find(spelling); known != numbers_.end()) {
    uses_[known->second].rows += use.rows;
    return known->second;
  }
  const auto number = static_cast<int>(spellings_.size());
  if (number == learn::max_classes) return std::nullopt;
  numbers_.emplace(spelling, number);
  spellings_.emplace_back(spelling);
  uses_.push_back(use);
  return number;
}

std::string plain_spelling(double value) {
  std::string text;
  if (is_whole(value)) {
    append_number(text, static_cast<std::int64_t>(value));
  } else {
    append_number(text, value);
  }
  return text;
}

bool are_numbers(std::span<const std::string> labels) {
  return std::ranges::all_of(labels, [](const auto& s) { return finite_number(s).has_value(); });
}

std::vector<std::string> classes_of(const LabelBook& labels, std::span<const std::string> paths) {
  std::vector<std::string> classes = labels.spellings();
  if (are_numbers(classes)) {
    for (std::string& name : classes) name = plain_spelling(*finite_number(name));
    std::ranges::sort(classes, {}, finite_number);
    classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  } else {
    std::ranges::sort(classes);
  }
  if (classes.size() == 1) {
    const LabelUse& first = labels.uses().front();
    throw InputError(locate(paths[first.file], first.offset),
                     fmt::format("every row from here on has the label {}: a single class",
                                 in_quotes(classes[0])),
                     "add rows of another class, or choose a table's label column with --label");
  }
  refuse_unlikely(labels, paths, classes.size());
  return classes;
}

std::vector<int> class_positions(const LabelBook& labels, std::span<const std::string> classes) {
  std::map<std::string_view, int> position_of;
  for (const std::string& name : classes) position_of.emplace(name, position_of.size());
  const bool numeric = are_numbers(classes);
  std::vector<int> positions;
  for (const std::string& spelling : labels.spellings()) {
    const std::optional<double> number = numeric ? finite_number(spelling) : std::nullopt;
    const auto found = position_of.find(number ? plain_spelling(*number) : spelling);
    positions.push_back(found == position_of.end() ? -1 : found->second);
  }
  return positions;
}

}  // namespace dist::formats
