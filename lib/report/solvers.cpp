#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "core/units.hpp"
#include "report/section.hpp"

namespace dist::report {
namespace {

using record::Value;

// A figure of one rank, or the mean of a list by rank.
double mean_of(const Value& figure) {
  if (figure.items().empty()) return figure.number();
  double sum = 0;
  for (const Value& item : figure.items()) sum += item.number();
  return sum / static_cast<double>(figure.items().size());
}

// What the metrics of one run say.
struct History {
  std::vector<Sample> error;  // the bound of vi-solve, or the gap of ps-train
  std::vector<Sample> objective;
  double compute_seconds = 0;
  double communication_seconds = 0;
  double sleep_seconds = 0;
  std::vector<double> stale_reads;

  explicit History(const Run& run) {
    const Value& ended = run.summary.is_null() ? record::read_progress(run.path) : run.summary;
    const double start = ended["seconds"]["load"].number();
    record::for_each_event(run.path, [&](const Value& event) {
      const double time = std::max(event["time"].number() - start, 0.0);
      for (const char* name : {"error_bound", "gap"}) {
        if (event[name].is_number()) error.push_back({time, {event[name].number()}});
      }
      if (event["objective"].is_number())
        objective.push_back({time, {event["objective"].number()}});
      compute_seconds += mean_of(event["compute_seconds"]);
      communication_seconds +=
          mean_of(event["communication_seconds"]) + mean_of(event["wait_seconds"]);
      sleep_seconds += mean_of(event["sleep_seconds"]);
      const std::vector<Value>& reads = event["staleness"].items();
      stale_reads.resize(std::max(stale_reads.size(), reads.size()));
      for (std::size_t k = 0; k < reads.size(); ++k) stale_reads[k] += reads[k].number();
    });
  }
};

// The repeats of a point, taken together.
struct Result {
  std::string label;
  int ranks;
  std::string runs;            // "3 ok"
  std::optional<Spread> work;  // seconds, of the runs that count
  const Run& typical;          // the one with the median time
  History history;             // of that run
  std::optional<Spread> speedup;
  std::optional<Spread> efficiency;  // per cent
};

struct Series {
  const Variant& variant;
  std::vector<Result> results;
  int base_ranks = 0;  // of the first result that has a time
};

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
  const Run& typical = timed.empty() ? point.runs.front() : *timed[(timed.size() - 1) / 2];
  return {study.label_of(variant, point),
          point.ranks,
          runs,
          timed.empty() ? std::nullopt : std::optional{spread_of(seconds)},
          typical,
          History(typical)};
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

  series.base_ranks = timed.front()->ranks;
  const double base = timed.front()->work->middle;
  for (Result* result : timed) {
    const double ideal = static_cast<double>(result->ranks) / series.base_ranks;
    const Spread rate{1 / result->work->middle, 1 / result->work->high, 1 / result->work->low};
    result->speedup = times(rate, variant.weak_scaling ? base * ideal : base);
    result->efficiency = times(*result->speedup, 100 / ideal);
  }
  return series;
}

std::string figure(const Value& value, int digits) {
  return value.is_number() ? fmt::format("{:.{}g}", value.number(), digits) : "";
}

TextTable table_of(const std::vector<Series>& all) {
  TextTable table{{"variant", "ranks", "runs", "work", "range", "speed-up", "efficiency", "comm.",
                   "iterations", "error bound", "epochs", "objective", "accuracy", "RMSE",
                   "staleness"}};
  for (const Series& series : all) {
    for (const Result& row : series.results) {
      const Value& result = row.typical.summary["result"];
      const bool varies = row.work && row.work->low < row.work->high;
      const double waiting = row.history.communication_seconds;
      table.rows.push_back(
          {series.variant.label, std::to_string(row.ranks), row.runs,
           row.work ? format_duration(row.work->middle) : "",
           varies ? format_duration(row.work->low) + " to " + format_duration(row.work->high) : "",
           row.speedup ? fmt::format("{:.2f}", row.speedup->middle) : "",
           row.efficiency ? fmt::format("{:.0f}%", row.efficiency->middle) : "",
           row.work ? fmt::format("{:.0f}%", 100 * waiting / row.typical.work_seconds()) : "",
           figure(result["iterations"], 12), figure(result["error_bound"], 3),
           figure(result["epochs"], 9), figure(result["objective"], 8),
           figure(result["test_accuracy"], 4), figure(result["test_rmse"], 4),
           figure(result["max_staleness"], 12)});
    }
  }
  table.drop_empty_columns();
  return table;
}

// A curve for each result.
std::vector<Curve> by_result(const std::vector<Series>& all, const auto& samples_of) {
  std::vector<Curve> curves;
  for (const Series& series : all) {
    for (const Result& result : series.results)
      curves.push_back({result.label, samples_of(result.history)});
  }
  return curves;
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
        curve.samples.push_back({static_cast<double>(result.ranks), *(result.*figure)});
    }
    curves.push_back(std::move(curve));
  }
  return curves;
}

void add_scaling(Section& section, const std::vector<Series>& all) {
  std::set<double> bases;
  double most = 0;
  for (const Series& series : all) {
    if (series.base_ranks == 0) continue;
    bases.insert(series.base_ranks);
    most = std::max<double>(most, series.results.back().ranks);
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
                            "From the loaded input to the answer." + spread,
                            ranks,
                            {"Work time (s)", Scale::log},
                            by_ranks(all, &Result::work)}));
}

BarPlot time_spent(const std::vector<Series>& all, bool trains) {
  BarPlot plot{
      "Compute against communication",
      trains
          ? "The mean over the ranks. Communication is all the time in which a rank's worker does "
            "not compute: it waits for other ranks and for servers, its own too."
          : "As rank 0 saw it. Communication includes waiting for other ranks.",
      "Work time (s)",
      {"compute", "communication", "straggling", "other"},
      {}};
  bool straggles = false;
  for (const Series& series : all) {
    for (const Result& result : series.results) {
      const History& spent = result.history;
      const double known =
          spent.compute_seconds + spent.communication_seconds + spent.sleep_seconds;
      if (known <= 0) continue;
      straggles |= spent.sleep_seconds > 0;
      plot.bars.push_back({result.label,
                           {spent.compute_seconds, spent.communication_seconds, spent.sleep_seconds,
                            std::max(result.typical.work_seconds() - known, 0.0)}});
    }
  }
  if (straggles) return plot;
  constexpr int straggling = 2;
  plot.part_labels.erase(plot.part_labels.begin() + straggling);
  for (Bar& bar : plot.bars) bar.parts.erase(bar.parts.begin() + straggling);
  return plot;
}

std::vector<Sample> staleness_of(const History& history) {
  const double reads = std::accumulate(history.stale_reads.begin(), history.stale_reads.end(), 0.0);
  std::vector<Sample> shares;
  shares.reserve(history.stale_reads.size());
  for (const double count : history.stale_reads) {
    shares.push_back({static_cast<double>(shares.size()), {100 * count / reads}});
  }
  return shares;
}

}  // namespace

Section solver_section(const Study& study) {
  std::vector<Series> all;
  all.reserve(study.variants.size());
  for (const Variant& variant : study.variants) all.push_back(series_of(study, variant));
  const bool trains = study.job == "ps-train";
  const AxisRequest time{"Work time (s)"};
  const std::string typical = " Of repeats, the one with the median time is shown.";

  Section section{study.job, table_of(all), {}};
  section.add(draw(LinePlot{"Convergence",
                            (trains ? "How far the objective may still be from its optimum."
                                    : "The proven bound on the error of any value.") +
                                typical,
                            time,
                            {trains ? "Relative gap to the optimum" : "Error bound", Scale::log},
                            by_result(all, std::mem_fn(&History::error))}));
  add_scaling(section, all);
  section.add(draw(time_spent(all, trains)));
  section.add(draw(LinePlot{"Objective",
                            "The mean loss with its penalties." + typical,
                            time,
                            {"Objective", Scale::linear},
                            by_result(all, std::mem_fn(&History::objective))}));
  section.add(draw(LinePlot{"Staleness",
                            "How far behind the weights were when a worker read them.",
                            {"Staleness (clocks)", Scale::counts},
                            {"Share of reads (%)"},
                            by_result(all, staleness_of)}));
  return section;
}

}  // namespace dist::report
