#include "runner/report/scaling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.hpp"

namespace dist::report {
namespace {

// Runs that stopped at a cap can be compared with each other, but not with runs that converged.
std::string status_that_counts(const Variant& variant) {
  for (const Point& point : variant.points) {
    for (const Run& run : point.runs) {
      if (run.status() == "ok") return "ok";
    }
  }
  return "not-converged";
}

Result result_of(const Study& study, const Variant& variant, const Point& point) {
  const std::string counts = status_that_counts(variant);
  std::vector<const Run*> timed;
  std::vector<double> seconds;
  std::multiset<std::string> statuses;
  for (const Run& run : point.runs) {
    statuses.insert(run.status());
    if (run.status() != counts || run.work_seconds() <= 0) continue;
    timed.push_back(&run);
    seconds.push_back(run.work_seconds());
  }
  std::string runs;
  for (auto at = statuses.begin(); at != statuses.end(); at = statuses.upper_bound(*at)) {
    runs += fmt::format("{}{} {}", runs.empty() ? "" : ", ", statuses.count(*at), printable(*at));
  }
  const auto resumed = std::count_if(timed.begin(), timed.end(), [](const Run* run) {
    return run->summary["attempts"].integer() > 1;
  });
  if (resumed > 0) runs += fmt::format(", {} resumed", resumed);
  std::sort(timed.begin(), timed.end(),
            [](auto* a, auto* b) { return a->work_seconds() < b->work_seconds(); });
  Result result{point, study.label_of(variant, point), runs, {}, {&point.runs.front()}};
  if (timed.empty()) return result;
  result.work = spread_of(seconds);
  result.counted_runs = timed;
  result.middle_runs = {timed[(timed.size() - 1) / 2]};
  if (timed.size() % 2 == 0) result.middle_runs.push_back(timed[timed.size() / 2]);
  return result;
}

Spread times(const Spread& spread, double factor) {
  return {spread.middle * factor, spread.low * factor, spread.high * factor};
}

Series series_of(const Study& study, const Variant& variant) {
  Series series{variant, {}};
  for (const Point& point : variant.points)
    series.results.push_back(result_of(study, variant, point));
  std::vector<Result*> timed;
  for (Result& result : series.results) {
    if (result.work) timed.push_back(&result);
  }
  if (timed.size() < 2) return series;

  series.base_ranks = timed.front()->point.ranks;
  const double base = timed.front()->work->middle;
  for (Result* result : timed) {
    const double ideal = static_cast<double>(result->point.ranks) / series.base_ranks;
    const Spread rate{1 / result->work->middle, 1 / result->work->high, 1 / result->work->low};
    result->speedup = times(rate, variant.weak_scaling ? base * ideal : base);
    result->efficiency = times(*result->speedup, 100 / ideal);
  }
  return series;
}

// A curve for each variant that has several rank counts.
std::vector<Curve> by_ranks(const std::vector<Series>& all,
                            std::optional<Spread> Result::* figure) {
  std::vector<Curve> curves;
  for (const Series& series : all) {
    Curve curve{series.variant.label.empty() ? "measured" : series.variant.label, {}};
    if (series.variant.weak_scaling) curve.label += " (weak scaling)";
    for (const Result& result : series.results) {
      if (result.speedup)
        curve.samples.push_back({static_cast<double>(result.point.ranks), *(result.*figure)});
    }
    curves.push_back(std::move(curve));
  }
  return curves;
}

}  // namespace

std::vector<Series> series_of(const Study& study) {
  std::vector<Series> all;
  all.reserve(study.variants.size());
  for (const Variant& variant : study.variants) all.push_back(series_of(study, variant));
  return all;
}

Section scaling_section(const Study& study, const std::vector<Series>& all) {
  Section section{
      study.job,
      {{"variant", "ranks", "nodes", "runs", "work", "range", "speed-up", "efficiency"}}};
  for (const Series& series : all) {
    for (const Result& row : series.results) {
      const bool varies = row.work && row.work->low < row.work->high;
      if (varies) section.note = "Every figure is the median over the repeats.";
      section.table.rows.push_back(
          {series.variant.label, std::to_string(row.point.ranks), row.point.nodes(), row.statuses,
           row.work ? format_duration(row.work->middle) : "",
           varies ? format_duration(row.work->low) + " to " + format_duration(row.work->high) : "",
           row.speedup ? fmt::format("{:.2f}", row.speedup->middle) : "",
           row.efficiency ? fmt::format("{:.0f}%", row.efficiency->middle) : ""});
    }
  }
  return section;
}

void add_scaling_plots(Section& section, const std::vector<Series>& all) {
  std::set<double> bases;
  double most = 0;
  for (const Series& series : all) {
    if (series.base_ranks == 0) continue;
    bases.insert(series.base_ranks);
    most = std::max<double>(most, series.results.back().point.ranks);
  }
  if (bases.empty()) return;

  const AxisRequest ranks{"Ranks", Scale::doubling};
  const std::string spread = " Bars span the repeats.";
  LinePlot speedup{
      "Speed-up",
      "Median work time on the fewest ranks, over that on more; in weak scaling, times "
      "the growth in ranks." +
          spread,
      ranks,
      {"Speed-up", Scale::doubling},
      by_ranks(all, &Result::speedup)};
  for (const double base : bases) {
    const std::string label = bases.size() == 1 ? "ideal" : fmt::format("ideal from {}", base);
    speedup.curves.push_back({label, {{base, {1}}, {most, {most / base}}}, true});
  }
  LinePlot efficiency{"Efficiency",
                      "The speed-up as a share of the ideal." + spread,
                      ranks,
                      {"Parallel efficiency (%)"},
                      by_ranks(all, &Result::efficiency)};
  efficiency.curves.push_back({"ideal", {{*bases.begin(), {100}}, {most, {100}}}, true});
  section.add(draw(speedup));
  section.add(draw(efficiency));
  section.add(draw(LinePlot{"Time against ranks",
                            "The median of the work time." + spread,
                            ranks,
                            {"Work time (s)", Scale::log},
                            by_ranks(all, &Result::work)}));
}

}  // namespace dist::report
