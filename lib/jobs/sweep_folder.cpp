#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "config/render.hpp"
#include "core/strings.hpp"
#include "formats/text/cells.hpp"
#include "jobs/manifest.hpp"
#include "jobs/submission.hpp"
#include "jobs/sweep.hpp"
#include "record/claim.hpp"

namespace dist::jobs {
namespace {

using record::path_in;
using record::Value;

record::SweepFolder describe_sweep(const Request& request, const config::Schema& schema,
                                   const std::string& folder) {
  const std::vector<config::Axis>& axes = request.experiment.axes;
  record::SweepFolder sweep{folder, request.type.name, request.name, {}, settings_of(schema)};
  for (const config::Axis& axis : axes) sweep.keys.push_back(axis.key);
  for (const config::Point& point : request.points) {
    Value values = Value::object();
    for (std::size_t a = 0; a < axes.size(); ++a) {
      values.set(axes[a].key,
                 typed_value(*schema.find(axes[a].key), axes[a].values[point.choices[a]].words));
    }
    sweep.points.push_back({point.folder, values, point.repeat});
  }
  return sweep;
}

std::set<std::string> folders_of(const record::SweepFolder& sweep) {
  std::set<std::string> folders;
  for (const record::SweepPoint& point : sweep.points) folders.insert(point.folder);
  return folders;
}

// The same whatever the order of the swept keys.
std::string identity(const record::SweepPoint& point) {
  std::vector<std::string> keys = point.values.keys();
  std::ranges::sort(keys);
  for (std::string& key : keys) key += "=" + record::to_json(point.values[key]);
  return fmt::format("{} {}", point.repeat, joined(keys, " "));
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
    if (record::is_run_folder(path) ? is_stillborn(record::read_run(path)) : !submitted) continue;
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
  if (taken) require_same_problem(schema, earlier.settings, shown);
}

Value table_row(const record::SweepFolder& sweep, const record::SweepPoint& point) {
  const Value summary =
      record::read_stored_json(path_in(path_in(sweep.path, point.folder), record::summary_file));
  Value row = Value::object({{"point", point.folder}});
  for (const std::string& key : sweep.keys) row.set(key, point.values[key]);
  row.set("repeat", point.repeat)
      .set("status", summary.is_null() ? "unfinished" : summary["status"])
      .set("ranks", summary["ranks"]);
  for (const char* phase : {"total", "load", "work", "write"}) {
    row.set(fmt::format("seconds_{}", phase), summary["seconds"][phase]);
  }
  row.set("peak_memory_bytes", summary["peak_memory_bytes"]);
  const Value& result = summary["result"];
  for (const std::string& key : result.keys()) {
    const bool is_scalar = result[key].type() < Value::Type::list;
    if (is_scalar && row[key].is_null()) row.set(key, result[key]);
  }
  return row.set("reason", split(summary["reason"].text(), '\n').front());
}

void append_row(std::string& table, const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) {
    formats::append_text_cell(table, cell);
    table += &cell == &cells.back() ? '\n' : ',';
  }
}

}  // namespace

void keep_point_folders(Request& request) {
  if (request.points.empty() || (!request.resume() && !request.arguments.value("point"))) return;
  const std::string folder =
      request.out.empty() ? record::latest_run_folder(request.name).value_or("") : request.out;
  if (folder.empty() || !record::is_sweep_folder(folder)) return;

  std::multimap<std::string, std::string> earlier;
  for (const record::SweepPoint& point : record::read_sweep(folder).points) {
    earlier.emplace(identity(point), point.folder);
  }
  const record::SweepFolder sweep = describe_sweep(request, Setup(request.type).schema, folder);
  std::set<std::string> kept;
  std::vector<std::size_t> added;
  for (std::size_t i = 0; i < sweep.points.size(); ++i) {
    const auto [match, end] = earlier.equal_range(identity(sweep.points[i]));
    if (match == end) {
      added.push_back(i);
      continue;
    }
    kept.insert(request.points[i].folder = match->second);
    earlier.erase(match);
  }
  for (const std::size_t i : added) {
    std::string& name = request.points[i].folder;
    while (kept.contains(name)) name += fmt::format("_{}", i);
  }
}

void open_sweep(const Request& request, const std::string& folder, bool resume) {
  if (record::is_run_folder(folder)) {
    throw InputError(shown_path(folder), "holds a single run, and this is a sweep",
                     "choose another --out");
  }
  const Setup base(request.type, request.experiment.settings);
  const record::SweepFolder sweep = describe_sweep(request, base.schema, folder);
  const auto turn = record::FolderLock::take_turn(folder);
  if (record::is_sweep_folder(folder)) {
    const record::SweepFolder earlier = record::read_sweep(folder);
    if (request.arguments.value("point") && has_grown_from(earlier, sweep)) {
      require_same_problem(base.schema, earlier.settings, shown_path(folder));
      return;
    }
    require_resumable(earlier, sweep, base.schema, resume);
  } else if (was_submitted(folder)) {
    throw InputError(shown_path(folder), "was submitted as a single run, and this is a sweep",
                     "choose another --out");
  } else {
    record::require_no_results(folder);
  }
  record::write_sweep(sweep);
  write_atomically(path_in(folder, record::config_file),
                   config::render_config(base.schema, sweep.job, request.experiment.axes));
}

void write_sweep_table(const std::string& folder) {
  const auto turn = record::FolderLock::take_turn(folder);
  const record::SweepFolder sweep = record::read_sweep(folder);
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
  write_atomically(path_in(folder, record::sweep_table_file), table);
}

}  // namespace dist::jobs
