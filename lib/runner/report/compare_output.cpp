// A Comparison as text and as JSON.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "runner/record/folder.hpp"
#include "runner/report/compare.hpp"
#include "runner/report/plots.hpp"

namespace dist::report {
namespace {

using record::Value;

std::string verdict_of(const Comparison::Row& row) {
  constexpr std::array names{"slower", "same", "faster", "too few repeats", "unclear"};
  return row.new_values.empty() ? "failed" : names.at(static_cast<std::size_t>(row.ratio.verdict));
}

Value median_of(const std::vector<double>& seconds) {
  return seconds.empty() ? Value() : spread_of(seconds).middle;
}

}  // namespace

std::size_t Comparison::count(Verdict verdict) const {
  return std::ranges::count_if(rows, [&](const Row& row) { return row.ratio.verdict == verdict; });
}

TextTable Comparison::table() const {
  const bool is_rate = metric && metric->higher_is_better;
  TextTable table{{"point", metric ? "metric" : "time of", "old", "new",
                   is_rate ? "old/new" : "new/old", "uncertainty", "repeats", "verdict"}};
  const auto median_cell = [&](const std::vector<double>& values) {
    const double median = median_of(values).number();
    return metric ? fmt::format("{:.4g}", median) : format_duration(median);
  };
  for (const Row& row : rows) {
    const bool is_timed = !row.new_values.empty();
    table.rows.push_back(
        {row.point, row.measure, median_cell(row.old_values),
         is_timed ? median_cell(row.new_values) : "",
         is_timed ? fmt::format("{:.2f}", row.ratio.value) : "",
         is_timed ? fmt::format("{:.2f} to {:.2f}", row.ratio.low, row.ratio.high) : "",
         fmt::format("{}, {}", row.old_values.size(), row.new_values.size()), verdict_of(row)});
  }
  return table;
}

TextTable Comparison::differences_table() const {
  TextTable table{{"what differs", "old", "new"}};
  for (const auto& [what, before, after] : differences) table.rows.push_back({what, before, after});
  return table;
}

std::string Comparison::conclusion() const {
  const auto failed =
      std::ranges::count_if(rows, [](const Row& row) { return row.new_values.empty(); });
  std::string text = fmt::format("Slower than a threshold of {:g}% and the noise allow: {} of {}.",
                                 100 * threshold, count(Verdict::slower) - failed,
                                 counted(std::ssize(rows), metric ? "median" : "median time"));
  if (failed > 0) text += fmt::format(" {} no longer ended well.", counted(failed, "point"));
  if (count(Verdict::unclear) > 0)
    text += " Where it is unclear, the median and the fastest repeat disagree: add repeats.";
  if (count(Verdict::too_few_repeats) > 0) {
    text += fmt::format(
        " For {} there are too few repeats to tell: run both with --repeats {} or more.",
        count(Verdict::too_few_repeats), enough_repeats);
  }
  if (!unmatched.empty()) text += " Not timed on both sides: " + joined(unmatched, "; ") + ".";
  return text;
}

std::string Comparison::text() const {
  return table().aligned() + "\n" +
         (differences.empty() ? "" : differences_table().aligned() + "\n") + conclusion() + "\n";
}

Value Comparison::json() const {
  Value points = Value::list();
  for (const Row& row : rows) {
    points.push(Value::object({{"point", row.point},
                               {"measure", row.measure},
                               {metric ? "old_value" : "old_seconds", median_of(row.old_values)},
                               {metric ? "new_value" : "new_seconds", median_of(row.new_values)},
                               {"old_repeats", row.old_values.size()},
                               {"new_repeats", row.new_values.size()},
                               {"ratio", row.ratio.value},
                               {"low", row.ratio.low},
                               {"high", row.ratio.high},
                               {"verdict", verdict_of(row)}}));
  }
  Value changes = Value::list();
  for (const auto& [what, before, after] : differences)
    changes.push(Value::object({{"what", what}, {"old", before}, {"new", after}}));
  return Value::object({{"format", record::folder_format},
                        {"threshold", threshold},
                        {"metric", metric ? metric->name : Value()},
                        {"higher_is_better", metric && metric->higher_is_better},
                        {"slower", count(Verdict::slower)},
                        {"too_few_repeats", count(Verdict::too_few_repeats)},
                        {"points", points},
                        {"differences", changes},
                        {"unmatched", unmatched}});
}

}  // namespace dist::report
