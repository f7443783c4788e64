#include "runner/report/compare.hpp"

#include <fmt/core.h>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "commands/commands.hpp"

namespace dist::cli {
namespace {

// "10%" or 0.1. A bare number from 1 up could be either.
std::optional<double> share_after(const Arguments& arguments, const std::string& flag) {
  const std::optional<std::string> typed = arguments.value(flag);
  if (!typed) return {};
  std::string_view text = trimmed(*typed);
  const bool is_percentage = text.ends_with('%');
  if (is_percentage) text.remove_suffix(1);
  const std::optional<double> number = parse_real(text);
  if (number >= 0.0 && (is_percentage || number < 1.0)) return *number / (is_percentage ? 100 : 1);
  throw InputError("--" + flag, fmt::format("takes a percentage, not \"{:.80}\"", *typed),
                   "write it as 10% or 0.1");
}

std::optional<report::JudgedMetric> metric_in(const Arguments& arguments) {
  const std::optional<std::string> typed = arguments.value("metric");
  if (!typed) return {};
  const std::vector<std::string> parts = split(*typed, ':');
  const std::string better = parts.size() == 1 ? "lower" : parts[1];
  if (parts.size() <= 2 && !parts[0].empty() && (better == "higher" || better == "lower"))
    return report::JudgedMetric{parts[0], better == "higher"};
  throw InputError("--metric", fmt::format("takes NAME or NAME:higher, not \"{:.80}\"", *typed),
                   "write loop for a time, or gflops:higher for a rate");
}

ExitStatus run_compare(const Arguments& arguments) {
  report::CompareOptions options{.noise = share_after(arguments, "noise"),
                                 .metric = metric_in(arguments)};
  options.threshold = share_after(arguments, "threshold").value_or(options.threshold);
  const report::Comparison found =
      report::compare(arguments.operands[0], arguments.operands[1], options);
  if (found.rows.empty()) {
    throw InputError(
        "", fmt::format("{} share no point that has finished", joined(arguments.operands, " and ")),
        "compare runs of one job, on the same ranks and with the same swept values");
  }
  print(arguments.has("json") ? record::to_indented_json(found.json()) + "\n" : found.text());
  return found.count(report::Verdict::slower) > 0 ? ExitStatus::failed : ExitStatus::done;
}

}  // namespace

Command compare_command() {
  return {
      .name = "compare",
      .summary =
          "Compare the times of two runs or sweeps, and exit with 1 if the new one is slower",
      .operands = {{"OLD", "The folder of a run or a sweep"}, {"NEW", "Another, of the same job"}},
      .flags = {{"threshold", "PERCENT", "A slowdown that does not count (default 10%)"},
                {"noise", "PERCENT",
                 "The least standard deviation of a time to allow for (default 13%, and 15% for "
                 "the benchmarks); lower it on a quiet machine"},
                {"metric", "NAME",
                 "Judge this metric in place of the times; NAME:higher says that more is better"},
                {"json", "", "Print the comparison as JSON"}},
      .examples = {{"dist compare runs/last-week runs/today", "Is the machine slower than it was?"},
                   {"dist compare runs/old runs/new --metric gflops:higher",
                    "Has the rate that the program prints dropped?"}},
      .run = run_compare};
}

}  // namespace dist::cli
