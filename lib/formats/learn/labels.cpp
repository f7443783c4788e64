#include "formats/learn/labels.hpp"

#include <fmt/core.h>

#include <algorithm>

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

// A whole number that a double may not hold, so that two such identifiers could merge.
bool is_long_integer(std::string_view label) {
  return label.find_first_not_of("+-0123456789") == label.npos &&
         !is_whole(finite_number(label).value_or(0));
}

bool marks_a_gap(std::string_view label) {
  return may_mark_gap(label) || std::isinf(parse_number(label).value_or(0));
}

std::string about(const LabelBook& labels, std::size_t i, std::span<const std::string> paths,
                  std::string_view remark) {
  const LabelUse& use = labels.uses()[i];
  return fmt::format("{}: the label {} {}", locate(paths[use.file], use.offset),
                     in_quotes(labels.spellings()[i]), remark);
}

std::int64_t rows_of(const LabelBook& labels) {
  std::int64_t rows = 0;
  for (const LabelUse& use : labels.uses()) rows += use.rows;
  return rows;
}

// A word that one row has, where the other classes have several.
bool stands_alone(const LabelBook& labels, std::size_t i) {
  if (labels.uses()[i].rows > 1 || finite_number(labels.spellings()[i])) return false;
  return labels.uses().size() > 2 && rows_of(labels) >= 5 * std::ssize(labels.uses());
}

void refuse_unlikely(const LabelBook& labels, std::span<const std::string> paths,
                     std::size_t classes) {
  const std::vector<std::string>& spellings = labels.spellings();
  const auto numbers =
      std::ranges::count_if(spellings, [](const auto& s) { return finite_number(s).has_value(); });
  const auto gaps = std::ranges::count_if(spellings, marks_a_gap);

  for (std::size_t i = 0; i < spellings.size(); ++i) {
    const auto refuse = [&](std::string_view cause, std::string_view remedy) {
      throw InputError("", about(labels, i, paths, cause), remedy);
    };
    const std::optional<double> number = finite_number(spellings[i]);
    if (marks_a_gap(spellings[i]) && numbers > 0 && numbers + gaps == std::ssize(spellings)) {
      refuse("is not a finite number, as the others are", "fill it in, or remove the row");
    }
    if (number && !is_whole(*number) && !is_long_integer(spellings[i]) && classes > 2) {
      refuse(fmt::format("is one of {} values, and looks like a measurement", classes),
             "to predict a number, use --loss squared");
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
  return std::ranges::all_of(labels, [](const std::string& label) {
    return finite_number(label) && !is_long_integer(label);
  });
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

void refuse_title(const LabelBook& labels, std::span<const std::string> paths) {
  if (!stands_alone(labels, 0)) return;
  throw InputError("", about(labels, 0, paths, "is in the first row alone, which may be a title"),
                   "start a title with #, or move the row down");
}

void refuse_doubtful(const LabelBook& labels, std::span<const std::string> paths,
                     const std::string& column) {
  const std::vector<std::string>& spellings = labels.spellings();
  if (are_numbers(spellings)) return;
  const auto refuse = [&](std::size_t i, const std::string& remark, std::string_view remedy) {
    throw InputError(
        "", about(labels, i, paths, remark),
        fmt::format("{}; if every label is a class, add {} to data.categorical (--categorical)",
                    remedy, column.empty() ? "its column" : in_quotes(column)));
  };
  constexpr std::int64_t too_many_for_chance = 10;
  if (std::ssize(spellings) > std::max(too_many_for_chance, rows_of(labels) / 2)) {
    refuse(0, fmt::format("is one of {} in {} rows", spellings.size(), rows_of(labels)),
           "choose the label column with --label");
  }
  std::map<std::string, std::string_view> by_outline;
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    const auto [first, is_new] = by_outline.emplace(outline_of(spellings[i]), spellings[i]);
    if (!is_new) refuse(i, "may be the class " + in_quotes(first->second), "spell them alike");
    if (marks_a_gap(spellings[i]) && spellings.size() > 2) {
      refuse(i, "may mark a missing value", "fill it in, or remove the row");
    }
  }
}

std::string doubt_about_labels(const LabelBook& labels, std::span<const std::string> paths) {
  for (std::size_t i = 0; i < labels.spellings().size(); ++i) {
    if (stands_alone(labels, i)) return about(labels, i, paths, "makes a class of a single row");
  }
  return "";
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
