#include "runner/run/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/strings.hpp"
#include "base/text_table.hpp"
#include "base/units.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/launch/signals.hpp"
#include "runner/record/claim.hpp"
#include "runner/run/attempt.hpp"
#include "runner/run/child.hpp"
#include "runner/run/resume.hpp"
#include "runner/run/sweep_folder.hpp"
#include "runner/run/terminal.hpp"

namespace dist::run {
namespace {

using record::path_in;
using record::Value;

using Statuses = std::vector<std::optional<ExitStatus>>;  // unset for a point that has not run

constexpr double table_every_seconds = 5;

// Every point once, then every point again. A machine's speed drifts, so repeats that ran back to
// back would agree with each other more than they should.
std::vector<std::size_t> running_order(const Plan& plan) {
  std::vector<std::size_t> order(plan.run_count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return plan.points()[i].repeat; });
  return order;
}

// Repeats are there to be timed, so each does all its work.
bool is_path(const Plan& plan) {
  const auto is_on_path = [&](const config::Axis& axis) {
    return std::ranges::count(plan.type.path_keys, axis.key) > 0;
  };
  return plan.experiment.settings.contains(plan.type.path_switch) &&
         !plan.experiment.axes.empty() && std::ranges::all_of(plan.experiment.axes, is_on_path) &&
         std::ranges::all_of(plan.points(), [](const auto& point) { return point.repeat == 1; });
}

// On a path, `kept` has an item for each rank in this process. Otherwise it is null.
Ending run_point(Comm& comm, const RunPlan& run, std::vector<Kept>* kept) {
  if (kept != nullptr) kept->resize(run.needs_mpi() ? 1 : run.options().ranks);
  if (run.invocation.launcher && run.needs_mpi())
    return attempt(comm, run, kept != nullptr ? kept->data() : nullptr);
  // A finished point is not worth starting ranks that would only find the same.
  if (is_complete(comm, run)) return {record::exit_status_of(read_summary(run.folder()))};
  return agree(comm, [&] {
    if (kept == nullptr) return run_in_child(run);
    const auto on_thread = [&](Comm& ranks) { return attempt(ranks, run, &(*kept)[ranks.rank()]); };
    return run_ranks(run.options().ranks, on_thread).front();
  });
}

ExitStatus run_and_show_point(Comm& comm, const Plan& plan, std::size_t index,
                              const std::string& folder, std::vector<Kept>* kept) {
  try {
    const Ending ending =
        run_point(comm, agree_naming_rank(comm, [&] { return plan.run_at(index, folder); }), kept);
    // A benchmark's figures are the reason to run it; a solver's are in sweep.csv.
    if (plan.type.is_benchmark && !plan.invocation.json) agree(comm, [&] { print(ending.output); });
    if (!ending.message.empty() && ending.status != ExitStatus::interrupted)
      complain(ending.message);
    return ending.status;
  } catch (const AgreedError& error) {
    if (comm.rank() == 0) complain(error.what());
    return error.status();
  }
}

// An edited input of a program is refused once, and before any point runs. Such a sweep has one
// rank.
void require_same_files(Comm& comm, const Plan& plan, const std::string& folder) {
  if (!plan.type.starts_own_ranks || !plan.invocation.resume) return;
  for (std::size_t i = 0; i < plan.run_count(); ++i) {
    const std::string point = path_in(folder, plan.points()[i].folder);
    if (plan.points()[i].repeat == 1 && record::is_run_folder(point) &&
        !record::FolderLock::is_held(point))
      is_complete(comm, plan.run_at(i, folder));
  }
}

// A row for each point, without its repeats. Empty if none has an answer.
std::string answers_by_point(const Plan& plan, const std::string& folder) {
  constexpr std::size_t most_columns = 12;
  std::vector<std::string> names;
  std::vector<std::pair<const Value*, std::map<std::string, Value>>> points;
  for (const record::SweepPoint& point : plan.points()) {
    if (point.repeat != 1) continue;
    const Value result = read_summary(path_in(folder, point.folder))["result"];
    auto figures = record::named_figures(result, most_columns);
    for (const std::string& field : plan.type.answers) {
      if (!result[field].is_null()) figures.emplace_back(field, result[field]);
    }
    for (const auto& [name, figure] : figures) {
      if (names.size() <= most_columns && std::ranges::count(names, name) == 0)
        names.push_back(name);
    }
    points.emplace_back(&point.values,
                        std::map<std::string, Value>(figures.begin(), figures.end()));
  }
  if (names.empty() || plan.experiment.axes.empty()) return "";
  const bool has_more = names.size() > most_columns;
  if (has_more) names.pop_back();

  TextTable table;
  for (const config::Axis& axis : plan.experiment.axes)
    table.header.push_back(plan.common.schema.find(axis.key)->flag_name);
  table.header.insert(table.header.end(), names.begin(), names.end());
  for (auto& [values, figures] : points) {
    std::vector<std::string>& row = table.rows.emplace_back();
    for (const Value& value : values->items())
      row.push_back(shown_path(record::to_plain_text(value)));
    for (const std::string& name : names) {
      const Value& figure = figures[name];
      row.push_back(figure.type() == Value::Type::real ? fmt::format("{:.7g}", figure.number())
                                                       : record::to_plain_text(figure));
    }
  }
  return table.aligned() + (has_more ? "(the table has more columns)\n" : "");
}

std::string describe_sweep(const Plan& plan, const std::string& folder, ExitStatus overall,
                           const Statuses& statuses) {
  std::map<std::string_view, int> counts;
  Value points = Value::list();
  for (std::size_t i = 0; i < plan.run_count(); ++i) {
    const std::string_view name = statuses[i] ? record::status_name(*statuses[i]) : "not-started";
    ++counts[name];
    points.push(Value::object({{"folder", plan.points()[i].folder}, {"status", name}}));
  }
  const Value best =
      plan.type.best_by.empty() ? Value() : best_point(plan.sweep_in(folder), plan.type.best_by);
  if (plan.invocation.json) {
    Value summary = Value::object({{"format", record::folder_format},
                                   {"job", plan.type.name},
                                   {"name", plan.name()},
                                   {"status", record::status_name(overall)},
                                   {"folder", folder},
                                   {"points", points}});
    return record::to_indented_json(best.is_null() ? summary : summary.set("best", best)) + "\n";
  }
  std::vector<std::string> tally;
  tally.reserve(counts.size());
  for (const auto& [name, count] : counts) tally.push_back(fmt::format("{} {}", count, name));
  std::string text = fmt::format("{} points: {}\n", plan.run_count(), joined(tally, ", "));
  text += answers_by_point(plan, folder);
  if (!best.is_null()) {
    text += fmt::format("best: {}, with {} {:.6g}\n", best["folder"].text(), plan.type.best_by,
                        best[plan.type.best_by].number());
  }
  return text + fmt::format("table: {}\nplots: dist report {}\n",
                            shown_path(path_in(folder, record::sweep_table_file)),
                            launch::shell_quoted(shown_path(folder)));
}

}  // namespace

Ending run_sweep(Comm& comm, const Plan& plan) {
  const bool keeps = is_path(plan);
  if (keeps && !plan.invocation.launcher && plan.run_at(0, plan.choose_folder(false)).needs_mpi())
    return agree(comm, [&] { return run_sweep_in_child(plan); });
  std::string folder;
  std::optional<record::FolderLock> lock;
  on_first_rank(comm, [&] {
    folder = plan.choose_folder(true);
    lock = record::FolderLock::take(folder);
    require_same_files(comm, plan, folder);
    open_sweep(plan, folder);
  });
  broadcast_resizing(comm, folder);
  std::vector<Kept> kept;
  launch::catch_stop_signals(!keeps && !plan.invocation.launcher);

  Statuses statuses(plan.run_count());
  std::size_t ended = 0;
  Stopwatch since_table;
  for (const std::size_t i : running_order(plan)) {
    if (allreduce(comm, launch::stop_requested() ? 1 : 0, Max{}) != 0) break;
    const Stopwatch clock;
    statuses[i] = run_and_show_point(comm, plan, i, folder, keeps ? &kept : nullptr);
    ++ended;
    on_first_rank(comm, [&] {
      if (plan.invocation.verbosity <= record::Level::notice || statuses[i] != ExitStatus::done) {
        record::tell(fmt::format("[{}/{}] {}: {}, {}\n", ended, plan.run_count(),
                                 plan.points()[i].folder, record::status_name(*statuses[i]),
                                 format_duration(clock.seconds())));
      }
      if (since_table.seconds() < table_every_seconds) return;
      write_sweep_table(folder);
      since_table.restart();
    });
    if (statuses[i] == ExitStatus::interrupted) break;
  }

  Ending ending;
  for (const ExitStatus status : {ExitStatus::not_converged, ExitStatus::bad_input,
                                  ExitStatus::failed, ExitStatus::interrupted}) {
    if (std::ranges::count(statuses, std::optional(status)) > 0) ending.status = status;
  }
  if (ended < plan.run_count()) ending.status = ExitStatus::interrupted;
  on_first_rank(comm, [&] {
    write_sweep_table(folder);
    ending.output = describe_sweep(plan, folder, ending.status, statuses);
    // A parent says so under the table.
    if (ending.status == ExitStatus::interrupted && !plan.invocation.has_parent)
      ending.message = how_to_resume(plan.type.name, folder);
  });
  return ending;
}

}  // namespace dist::run
