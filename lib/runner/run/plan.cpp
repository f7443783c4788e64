#include "runner/run/plan.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"
#include "runner/launch/program.hpp"
#include "runner/record/claim.hpp"

namespace dist::run {
namespace {

constexpr int max_threads = 4096;

int rank_count(const Configuration& asked, const RunPlan& plan) {
  const std::optional<launch::Launcher>& launcher = plan.invocation.launcher;
  const int ranks = asked.run.ranks;
  if (plan.type.starts_own_ranks) {
    if (launcher && launcher->size > 1) {
      throw InputError("",
                       fmt::format("{} starts the ranks itself, but {} started {} copies of it",
                                   plan.type.name, launcher->name, launcher->size),
                       "start it once, with --ranks; in a batch job, use `dist slurm`");
    }
    if (const auto given = launch::batch_ranks()) return *given;
  } else if (launcher && asked.run.transport == TransportKind::mpi) {
    const auto given = plan.settings.find("run.ranks");
    const bool is_flag = given != plan.settings.end() && config::is_from_flag(given->second);
    if (!is_flag || ranks == all_cores || ranks == launcher->size) return launcher->size;
    asked.schema.refuse("run.ranks",
                        fmt::format("{} ranks were asked for, but {} started {}", ranks,
                                    launcher->name, launcher->size),
                        "drop the flag, or drop the launcher: dist starts mpirun itself");
  }
  if (launcher && launcher->size > 1) {
    asked.schema.refuse("run.transport",
                        fmt::format("threads run in one process, but {} started {}", launcher->name,
                                    launcher->size),
                        "start one process, or use --transport mpi");
  }
  if (asked.run.transport == TransportKind::threads && ranks > max_threads) {
    asked.schema.refuse("run.ranks", fmt::format("threads run at most {} ranks", max_threads),
                        "use fewer, or --transport mpi");
  }
  return ranks == all_cores ? std::max(physical_cores(), plan.type.is_benchmark ? 2 : 1) : ranks;
}

// An input that may change, such as a starting point, is not needed once there is a checkpoint.
void require_inputs(const Configuration& asked) {
  const bool has_checkpoint = is_file(record::path_in(asked.run.out, record::checkpoint_file));
  for (const config::Option& option : asked.schema.options()) {
    if (option.kind.form != config::Form::input || option.is_listed_by_job ||
        (option.changeable && has_checkpoint))
      continue;
    for (const std::string& path : option.load().value_or(config::Words())) {
      if (access(path.c_str(), R_OK) == 0) continue;
      asked.schema.refuse(option.key, fmt::format("cannot read {}: {}", path, last_system_error()),
                          "paths in a file are relative to that file, and paths in flags to the "
                          "working directory; every rank must see them");
    }
  }
}

// The same whatever the order of the swept keys.
std::string identity(const record::SweepPoint& point) {
  std::vector<std::string> keys = point.values.keys();
  std::ranges::sort(keys);
  for (std::string& key : keys) key += "=" + record::to_json(point.values[key]);
  return fmt::format("{} {}", point.repeat, joined(keys, " "));
}

}  // namespace

RunPlan::RunPlan(const JobType& job_type, config::Settings given, Invocation how)
    : type(job_type), settings(std::move(given)), invocation(std::move(how)) {
  const auto configuration = std::make_shared<Configuration>(type, settings);
  configuration->run.ranks = rank_count(*configuration, *this);
  require_inputs(*configuration);
  configuration->job->check(configuration->schema, configuration->run);
  configuration_ = configuration;
}

bool RunPlan::needs_mpi() const {
  return !type.starts_own_ranks && options().transport == TransportKind::mpi &&
         (options().ranks > 1 || type.is_benchmark);
}

Plan::Plan(const JobType& job_type, config::Experiment asked, Invocation how)
    : type(job_type),
      experiment(std::move(asked)),
      invocation(std::move(how)),
      common(type, experiment.settings),
      points_(config::expand(experiment, common.schema, common.sweep)),
      sweep_{.job = type.name, .name = name(), .settings = settings_of(common.schema)} {
  for (const config::Point& point : points_)
    sweep_.points.push_back({point.folder, record::Value::object(), point.repeat});
  for (std::size_t a = 0; a < experiment.axes.size(); ++a) {
    const config::Axis& axis = experiment.axes[a];
    const config::Option option = *common.schema.find(axis.key);
    sweep_.keys.push_back(axis.key);
    for (std::size_t i = 0; i < points_.size(); ++i) {
      sweep_.points[i].values.set(axis.key,
                                  typed_value(option, axis.values[points_[i].choices[a]].words));
    }
  }
  if (is_sweep() && (invocation.resume || invocation.point)) keep_earlier_point_folders();
}

// More values or more repeats would give the points of a resumed sweep other names.
void Plan::keep_earlier_point_folders() {
  const std::string& out = common.run.out;
  const std::string folder = out.empty() ? record::latest_run_folder(name()).value_or("") : out;
  if (folder.empty() || !record::is_sweep_folder(folder)) return;

  std::multimap<std::string, std::string> earlier;
  for (const record::SweepPoint& point : record::read_sweep(folder).points)
    earlier.emplace(identity(point), point.folder);
  std::set<std::string> kept;
  std::vector<std::size_t> added;
  for (std::size_t i = 0; i < points_.size(); ++i) {
    const auto [match, end] = earlier.equal_range(identity(sweep_.points[i]));
    if (match == end) {
      added.push_back(i);
      continue;
    }
    kept.insert(sweep_.points[i].folder = match->second);
    earlier.erase(match);
  }
  for (const std::size_t i : added) {
    std::string& point_folder = sweep_.points[i].folder;
    while (kept.contains(point_folder)) point_folder += fmt::format("_{}", i);
  }
}

std::optional<std::size_t> Plan::chosen_point() const {
  if (!invocation.point) return {};
  const std::int64_t index = parse_count(*invocation.point).value_or(-1);
  if (index < 0 || index >= std::ssize(points_)) {
    throw InputError(
        "--point",
        fmt::format("there is no point {} in a sweep of {}", *invocation.point, points_.size()),
        "count from 0; --dry-run lists the points");
  }
  if (common.run.out.empty())
    throw InputError("--point", "the points need a folder to share", "give --out");
  return index;
}

record::SweepFolder Plan::sweep_in(const std::string& folder) const {
  record::SweepFolder sweep = sweep_;
  sweep.path = folder;
  return sweep;
}

std::string Plan::choose_folder(bool create) const {
  if (!common.run.out.empty()) return common.run.out;
  if (!invocation.resume) return record::new_run_folder(name(), create);
  if (const auto latest = record::latest_run_folder(name())) return *latest;
  throw InputError("--resume", fmt::format("runs/ holds no run named {}", name()),
                   "name its folder with --out");
}

config::Settings Plan::settings_at(std::size_t index, const std::string& folder) const {
  config::Settings settings =
      is_sweep() ? config::settings_at(experiment, points_[index]) : experiment.settings;
  settings["run.out"] = {{is_sweep() ? record::path_in(folder, points()[index].folder) : folder}};
  return settings;
}

RunPlan Plan::run_at(std::size_t index, const std::string& folder) const {
  return {type, settings_at(index, folder), invocation};
}

void Plan::check_runs() const {
  const std::string folder = choose_folder(false);
  if (const auto index = chosen_point(); index || !is_sweep()) {
    run_at(index.value_or(0), folder);
    return;
  }
  for (const config::Axis& axis : experiment.axes) {
    if (!invocation.launcher || type.starts_own_ranks ||
        (axis.key != "run.ranks" && axis.key != "run.transport"))
      continue;
    throw InputError(
        axis.values[0].where,
        fmt::format("{} cannot be swept under {}, which has fixed the ranks", axis.key,
                    invocation.launcher->name),
        "run dist without it: it starts each point's ranks itself. Or use `dist slurm`");
  }
  for (std::size_t i = 0; i < points_.size(); ++i) {
    if (points_[i].repeat == 1) run_at(i, folder);
  }
}

}  // namespace dist::run
