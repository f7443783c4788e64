#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "runner/report/figures.hpp"
#include "runner/report/phase_split.hpp"
#include "runner/report/scaling.hpp"
#include "runner/report/training.hpp"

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
  PhaseSplit phases;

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
      phases.add_event(event);
    });
    phases.add_summary(run.summary);
  }
};

using Histories = std::map<const Run*, History>;  // of the middle runs

// The mean of the middle runs. Empty unless all of them have phases.
PhaseSplit phases_of(const Result& result, const Histories& histories) {
  PhaseSplit mean;
  for (const Run* run : result.middle_runs) {
    const PhaseSplit& phases = histories.at(run).phases;
    if (phases.empty()) return {};
    mean.add(phases, 1.0 / static_cast<double>(result.middle_runs.size()));
  }
  return mean;
}

// Seconds of compute, communication, straggling and the rest. They add up to the median work time.
// Empty where the phases say more.
std::vector<double> time_spent(const Result& result, const Histories& histories) {
  if (!phases_of(result, histories).empty()) return {};
  std::vector<double> parts(4);
  for (const Run* run : result.middle_runs) {
    const History& spent = histories.at(run);
    const double known = spent.compute_seconds + spent.communication_seconds + spent.sleep_seconds;
    if (known <= 0) return {};
    const double work = run->summary.is_null() ? known : run->work_seconds();
    const double share = 1.0 / static_cast<double>(result.middle_runs.size());
    // An attempt that was killed leaves metrics of work that the summary does not count.
    const double counted = share * std::min(1.0, work / known);
    parts[0] += counted * spent.compute_seconds;
    parts[1] += counted * spent.communication_seconds;
    parts[2] += counted * spent.sleep_seconds;
    parts[3] += share * std::max(work - known, 0.0);
  }
  return parts;
}

std::string median_figure(const Result& result, const char* field, int digits) {
  std::vector<double> values;
  for (const Run* run : result.counted_runs) {
    const Value& value = run->summary["result"][field];
    if (value.is_number()) values.push_back(value.number());
  }
  return values.empty() ? "" : fmt::format("{:.{}g}", spread_of(values).middle, digits);
}

struct Column {
  const char* title;
  const char* field;  // of the result
  int digits;
};

constexpr auto result_columns = std::to_array<Column>({{"iterations", "iterations", 12},
                                                       {"error bound", "error_bound", 3},
                                                       {"epochs", "epochs", 9},
                                                       {"objective", "objective", 8},
                                                       {"accuracy", "test_accuracy", 4},
                                                       {"log loss", "test_log_loss", 5},
                                                       {"AUC", "test_auc", 4},
                                                       {"deviance", "test_deviance", 5},
                                                       {"RMSE", "test_rmse", 4},
                                                       {"R2", "test_r2", 4},
                                                       {"staleness", "max_staleness", 12}});

void add_columns(TextTable& table, const std::vector<Series>& all, const Histories& histories) {
  table.header.insert(table.header.end(), {"comm.", "waiting", "longest phase"});
  for (const Column& column : result_columns) table.header.emplace_back(column.title);
  auto row = table.rows.begin();
  for (const Series& series : all) {
    for (const Result& result : series.results) {
      const std::vector<double> parts = time_spent(result, histories);
      row->push_back(result.work && !parts.empty()
                         ? fmt::format("{:.0f}%", 100 * parts[1] / result.work->middle)
                         : "");
      const PhaseSplit phases = phases_of(result, histories);
      const PhaseSplit::Phase total = phases.total();
      row->push_back(phases.empty()
                         ? ""
                         : fmt::format("{:.0f}%", 100 * total.waiting_seconds / total.seconds));
      row->push_back(phases.empty() ? "" : phases.longest());
      for (const Column& column : result_columns)
        row->push_back(median_figure(result, column.field, column.digits));
      ++row;
    }
  }
}

BarPlot time_spent_plot(const std::vector<Series>& all, const Histories& histories, bool trains) {
  BarPlot plot{
      "Compute against communication",
      trains ? "The median work time, split by the mean over the ranks. Communication is all the "
               "time in which a rank's worker does not compute: it waits for other ranks and for "
               "servers, its own too."
             : "The median work time, split as rank 0 saw it. Communication includes waiting for "
               "other ranks.",
      "Work time (s)",
      {"compute", "communication", "straggling", "other"},
      {}};
  for (const Series& series : all) {
    for (const Result& result : series.results) {
      const std::vector<double> parts = time_spent(result, histories);
      if (!parts.empty()) plot.bars.push_back({result.label, parts});
    }
  }
  plot.drop_empty_parts();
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
  const std::vector<Series> all = series_of(study);
  Histories histories;
  for (const Series& series : all) {
    for (const Result& result : series.results) {
      for (const Run* run : result.middle_runs) histories.emplace(run, *run);
    }
  }
  const auto by_result = [&](const auto& samples_of) {
    std::vector<Curve> curves;
    for (const Series& series : all) {
      for (const Result& result : series.results)
        curves.push_back({result.label, samples_of(histories.at(&result.typical()))});
    }
    return curves;
  };
  const bool trains = study.job == "ps-train";
  const AxisRequest time{"Work time (s)"};
  const std::string typical = " Of repeats, the one nearest to the median time is shown.";

  Section section = scaling_section(study, all);
  add_columns(section.table, all, histories);
  add_figures(section, all);
  section.table.drop_empty_columns();
  section.add(draw(LinePlot{"Convergence",
                            (trains ? "How far the objective may still be from its optimum."
                                    : "The proven bound on the error of any value.") +
                                typical,
                            time,
                            {trains ? "Relative gap to the optimum" : "Error bound", Scale::log},
                            by_result(std::mem_fn(&History::error))}));
  if (trains) add_model_plots(section, all);
  add_scaling_plots(section, all);
  add_phases(section, all, [&](const Result& result) { return phases_of(result, histories); });
  section.add(draw(time_spent_plot(all, histories, trains)));
  section.add(draw(LinePlot{"Objective",
                            "The mean loss with its penalties." + typical,
                            time,
                            {"Objective", Scale::linear},
                            by_result(std::mem_fn(&History::objective))}));
  section.add(draw(LinePlot{"Staleness",
                            "How far behind the weights were when a worker read them.",
                            {"Staleness (clocks)", Scale::counts},
                            {"Share of reads (%)"},
                            by_result(staleness_of)}));
  return section;
}

}  // namespace dist::report
