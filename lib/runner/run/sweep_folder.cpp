#include "runner/run/sweep_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/config/render.hpp"
#include "base/strings.hpp"
#include "formats/text/cells.hpp"
#include "runner/record/claim.hpp"
#include "runner/run/resume.hpp"
#include "runner/run/submission.hpp"
#include "runner/run/summary.hpp"
#include "runner/run/terminal.hpp"

namespace dist::run {
namespace {

using record::path_in;
using record::Value;

std::set<std::string> folders_of(const record::SweepFolder& sweep) {
  std::set<std::string> folders;
  for (const record::SweepPoint& point : sweep.points) folders.insert(point.folder);
  return folders;
}

bool has_grown_from(const record::SweepFolder& stored, const record::SweepFolder& sweep) {
  return stored.job == sweep.job && stored.points.size() > sweep.points.size() &&
         std::ranges::includes(folders_of(stored), folders_of(sweep));
}

void require_resumable(const record::SweepFolder& earlier, const record::SweepFolder& sweep,
                       const config::Schema& schema, bool resume) {
  const std::set<std::string> folders = folders_of(sweep);
  const std::string shown = shown_path(sweep.path);
  if (!resume) require_not_submitted(sweep.path);
  const bool submitted = was_submitted(sweep.path);
  bool taken = false;
  for (const record::SweepPoint& point : earlier.points) {
    const std::string path = path_in(sweep.path, point.folder);
    if (record::is_run_folder(path) ? never_started(record::read_run(path)) : !submitted) continue;
    taken = true;
    if (!resume) {
      throw InputError(shown, "already holds a sweep, which is never overwritten",
                       "go on with it with --resume, or choose another --out");
    }
    if (earlier.job == sweep.job && folders.contains(point.folder)) continue;
    throw InputError(shown,
                     fmt::format("holds another sweep: this one has no point {} of {}",
                                 point.folder, earlier.job),
                     "keep the points that it had, or choose another --out");
  }
  if (taken) require_same_problem(schema, earlier.settings, sweep.path);
}

Value table_row(const record::SweepFolder& sweep, const record::SweepPoint& point) {
  const Value summary = read_summary(path_in(sweep.path, point.folder));
  Value row = Value::object({{"point", point.folder}});
  for (const std::string& key : sweep.keys) row.set(key, point.values[key]);
  row.set("repeat", point.repeat)
      .set("status", summary.is_null() ? "unfinished" : summary["status"])
      .set("ranks", summary["ranks"]);
  for (const char* phase : {"total", "load", "work", "write"}) {
    row.set(fmt::format("seconds_{}", phase), summary["seconds"][phase]);
  }
  row.set("peak_memory_bytes", summary["peak_memory_bytes"]);
  const auto add_figure = [&](const std::string& name, const Value& figure) {
    if (figure.type() < Value::Type::list && row[name].is_null()) row.set(name, figure);
  };
  const Value& result = summary["result"];
  for (const std::string& key : result.keys()) add_figure(key, result[key]);
  for (const auto& [name, figure] : record::named_figures(result))
    add_figure(row[name].is_null() && name != "reason" ? name : "result." + name, figure);
  return row.set("reason", split(summary["reason"].text(), '\n').front());
}

void append_row(std::string& table, const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) {
    formats::append_text_cell(table, cell);
    table += &cell == &cells.back() ? '\n' : ',';
  }
}

std::string sweep_table(const record::SweepFolder& sweep) {
  std::vector<Value> rows;
  std::vector<std::string> columns{"reason"};
  for (const record::SweepPoint& point : sweep.points) {
    for (const std::string& key : rows.emplace_back(table_row(sweep, point)).keys()) {
      if (std::ranges::count(columns, key) == 0) columns.insert(columns.end() - 1, key);
    }
  }
  std::string table;
  append_row(table, columns);
  for (const Value& row : rows) {
    std::vector<std::string> cells;
    cells.reserve(columns.size());
    for (const std::string& column : columns) cells.push_back(record::to_plain_text(row[column]));
    append_row(table, cells);
  }
  return table;
}

}  // namespace

void open_sweep(const Plan& plan, const std::string& folder) {
  if (record::is_run_folder(folder)) {
    throw InputError(shown_path(folder), "holds a single run, and this is a sweep",
                     "choose another --out");
  }
  const config::Schema& schema = plan.common.schema;
  const record::SweepFolder sweep = plan.sweep_in(folder);
  const bool is_task = plan.invocation.point.has_value();
  const auto turn = record::FolderLock::take_turn(folder);
  try {
    if (!record::is_sweep_folder(folder)) record::require_no_results(folder);
  } catch (const InputError&) {
    if (!record::is_sweep_folder(folder)) throw;  // else another task has just opened it
  }
  if (record::is_sweep_folder(folder)) {
    const record::SweepFolder earlier = record::read_sweep(folder);
    if (is_task && has_grown_from(earlier, sweep)) {
      require_same_problem(schema, earlier.settings, folder);
      return;
    }
    require_resumable(earlier, sweep, schema, is_task || plan.invocation.resume);
  } else if (was_submitted(folder)) {
    throw InputError(shown_path(folder), "was submitted as a single run, and this is a sweep",
                     "choose another --out");
  }
  record::write_sweep(sweep);
  write_if_changed(path_in(folder, record::config_file),
                   config::render_config(schema, sweep.job, plan.experiment.axes));
}

Value best_point(const record::SweepFolder& sweep, const std::string& figure) {
  Value best;
  for (const record::SweepPoint& point : sweep.points) {
    // Two losses have no common scale.
    if (point.values["train.loss"].text() != sweep.points[0].values["train.loss"].text()) return {};
    const Value merit = read_summary(path_in(sweep.path, point.folder))["result"][figure];
    if (merit.is_number() && (best.is_null() || merit.number() < best[figure].number()))
      best = Value::object({{"folder", point.folder}, {"values", point.values}, {figure, merit}});
  }
  return best;
}

// Without locks, a table made from an older view may land last. So each writer looks again.
void write_sweep_table(const std::string& folder) {
  constexpr int most_rounds = 5;
  const auto turn = record::FolderLock::take_turn(folder);
  const std::string path = path_in(folder, record::sweep_table_file);
  for (int round = 0; round < most_rounds; ++round) {
    if (!write_if_changed(path, sweep_table(record::read_sweep(folder)))) return;
  }
}

}  // namespace dist::run
