#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "comm/threads.hpp"
#include "config/render.hpp"
#include "core/units.hpp"
#include "jobs/manifest.hpp"
#include "jobs/registry.hpp"
#include "jobs/scheduler.hpp"
#include "jobs/submission.hpp"
#include "jobs/sweep.hpp"
#include "launch/slurm_queue.hpp"
#include "record/claim.hpp"

namespace dist::jobs {
namespace {

using record::path_in;
using record::Value;

std::vector<Flag> own_flags() {
  return {{"output", "SCRIPT", "Write the script here, and not to standard output", 'o'},
          {"submit", "", "Submit it too, and print the job ids"},
          {"resume", "", "Go on with the run or sweep in the folder"},
          {"dry-run", "", "Print the script, and make no folder"},
          set_flag()};
}

// The command takes every job's flags, because the job is not known until its file is read.
void require_own_flags(const Arguments& arguments, const JobType& type) {
  const Setup setup(type);
  for (const config::FlagValue& flag : arguments.flags) {
    if (std::ranges::count(own_flags(), flag.name, &Flag::name) > 0 ||
        std::ranges::count(setup.schema.options(), flag.name, &config::Option::flag_name) > 0) {
      continue;
    }
    throw InputError("--" + flag.name, "is not a flag of " + type.name,
                     fmt::format("see `dist {} --help`", type.name));
  }
}

void choose_profile(Request& request) {
  const std::string path = launch::environment_variable("DIST_SLURM_PROFILE").value_or("");
  if (path.empty() || !Setup(request.type, request.experiment.settings).slurm.profile.empty())
    return;
  request.experiment.settings["slurm.profile"] = {{std::filesystem::absolute(path)}};
}

Request with_profile(Request request) {
  const std::string path = Setup(request.type, request.experiment.settings).slurm.profile;
  if (path.empty()) return request;
  const config::Experiment profile = config::read_experiment(path);
  for (const auto& [key, setting] : profile.settings) {
    if (!key.starts_with("slurm.") || key == "slurm.profile") {
      throw InputError(setting.where, "a profile cannot set " + key,
                       "keep only the site's keys, under [slurm]");
    }
    request.experiment.settings.insert({key, setting});
  }
  return request;
}

// Checks the run as it would be started with that many ranks.
launch::Shape settle_for_slurm(Setup& setup, bool ranks_swept) {
  const launch::SlurmOptions& options = setup.slurm;
  launch::RankWish wish{.threads = setup.run.transport == TransportKind::threads,
                        .in_sweep = ranks_swept};
  if (setup.run.ranks != all_cores) wish.ranks = setup.run.ranks;
  if (wish.ranks && !setup.schema.given("run.ranks")) {
    wish.ranks = options.nodes.value_or(1) * options.tasks_per_node.value_or(1);
  }
  const launch::Shape shape = launch::shape_of(wish, options, setup.schema);
  if (ranks_swept && !shape.tasks) {
    setup.schema.refuse("run.ranks",
                        "in a sweep over ranks on SLURM, \"all\" needs slurm.tasks_per_node",
                        "set it, or give numbers");
  }
  setup.run.ranks = (wish.threads ? wish.ranks : shape.tasks).value_or(all_cores);
  setup.settle();
  return shape;
}

std::vector<launch::Shape> shapes_of(const Request& request) {
  const config::Experiment& experiment = request.experiment;
  const bool ranks_swept = std::ranges::count(experiment.axes, "run.ranks", &config::Axis::key) > 0;
  std::vector<launch::Shape> shapes;
  for (const config::Point& point : request.points) {
    Setup setup(request.type, config::settings_at(experiment, point));
    shapes.push_back(settle_for_slurm(setup, ranks_swept));
    if (shapes.back().tasks.has_value() == shapes.front().tasks.has_value()) continue;
    setup.schema.refuse("run.ranks", "this sweep needs a number for run.ranks on SLURM", "set one");
  }
  if (request.points.empty()) {
    Setup setup(request.type, experiment.settings);
    shapes.push_back(settle_for_slurm(setup, false));
  }
  return shapes;
}

// The script always passes --resume, so what the folder holds is checked now.
std::vector<launch::BatchJob> unfinished_jobs(const Request& request,
                                              const std::vector<launch::Shape>& shapes,
                                              const std::string& folder,
                                              const std::set<std::string>& queued) {
  std::vector<launch::BatchJob> jobs;
  for (int i = 0; i < std::ssize(shapes); ++i) {
    const config::Point* point = request.points.empty() ? nullptr : &request.points[i];
    const std::string path = point != nullptr ? path_in(folder, point->folder) : folder;
    if (is_folder(path)) {
      Setup setup(request.type, point != nullptr ? config::settings_at(request.experiment, *point)
                                                 : request.experiment.settings);
      settle_for_slurm(setup, point != nullptr && shapes[i].tasks);
      setup.run.out = path;
      Comm comm = solo_comm();
      if (check_attempt(comm, setup, request)) continue;
    }
    if (queued.contains(point != nullptr ? point->folder : "")) continue;
    point != nullptr ? launch::add_point(jobs, shapes[i], i) : jobs.push_back({shapes[i], {}});
  }
  return jobs;
}

launch::Batch make_batch(const Request& request, const std::string& folder,
                         std::vector<launch::BatchJob> jobs) {
  const Setup base(request.type, request.experiment.settings);
  config::Settings settings = request.experiment.settings;
  std::erase_if(settings, [](const auto& entry) {
    return entry.first.starts_with("slurm.") || entry.first == "run.out";
  });
  return {request.type.name,
          request.name,
          folder,
          config::assignments(base.schema, settings, request.experiment.axes),
          base.slurm,
          std::move(jobs)};
}

void require_spellable(const std::string& name, const std::string& folder) {
  if (name.find_first_of("\r\n") != name.npos) {
    throw InputError("", "SLURM cannot take a line break in a job's name", "change the name");
  }
  if (folder.find_first_of("\r\n\\") != folder.npos) {
    throw InputError(folder, "SLURM cannot write its log under a backslash or a line break",
                     "choose another --out");
  }
}

void require_place_for_script(const std::string& path, const std::string& run_folder) {
  require_replaceable(path, "a script of `dist slurm`", launch::is_batch_script);
  const std::string parent =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path)).parent_path();
  if (is_folder(parent) || parent == run_folder) return;
  throw InputError(path, "there is no such folder", "make it, or give -o another name");
}

void submit(const launch::Batch& batch, const std::string& script, Value submission) {
  Value ids = submission["job_ids"];
  launch::submit(batch, script, [&](const launch::BatchJob& job, const std::string& id) {
    record::write_json(path_in(batch.folder, record::submission_file),
                       submission.set("job_ids", ids.push(id)));
    const std::int64_t points = std::ssize(job.points);
    print(fmt::format("submitted job {}{}\n", id,
                      points == 0 ? "" : " (" + counted(points, "point") + ")"));
  });
  print(fmt::format("follow it with: dist status {}\n",
                    launch::shell_quoted(shown_path(batch.folder))));
}

ExitStatus run_slurm(const Arguments& arguments) {
  config::Experiment experiment = read_operand_for_slurm(arguments);
  const std::vector<JobType> types = job_types();
  const JobType* type = job_of(experiment, types);
  if (type == nullptr) {
    throw InputError(experiment.file, "does not say which job it is for",
                     "add a first line such as job = \"vi-solve\"");
  }
  require_own_flags(arguments, *type);
  Request asked = make_request(*type, std::move(experiment), arguments);
  choose_profile(asked);
  const Request request = with_profile(asked);
  const Setup base(*type, request.experiment.settings);
  launch::check(base.schema, base.slurm);
  const std::vector<launch::Shape> shapes = shapes_of(request);

  require_spellable(request.name, choose_folder(request, false));

  const bool dry = arguments.has("dry-run");
  std::optional<std::string> path = arguments.value("output");
  if (path) require_place_for_script(*path, choose_folder(request, false));
  const std::string folder = choose_folder(request, !dry);
  Scheduler scheduler(folder);
  const auto queued = request.resume() ? scheduler.points_in_queue() : std::set<std::string>();
  const launch::Batch batch =
      make_batch(request, folder, unfinished_jobs(request, shapes, folder, queued));
  if (batch.jobs.empty()) {
    throw InputError(shown_path(folder),
                     queued.empty() ? "has already finished, so there is nothing to submit"
                                    : "all that is unfinished is in SLURM's queue already",
                     queued.empty() ? "choose another --out to run it again"
                                    : "wait for those jobs, or scancel them first");
  }
  const std::string script = launch::batch_script(batch);
  if (dry || (!path && !arguments.has("submit"))) print(script);
  if (dry) return ExitStatus::done;

  // SLURM does not make the folder of its log, and fails the job without a word if there is none.
  record::make_folder(folder);
  const Value submission =
      describe_submission(asked, folder).set("tasks", scheduler.points_of_tasks());
  if (!request.points.empty()) open_sweep(request, folder, request.resume());
  record::write_json(path_in(folder, record::submission_file), submission);
  if (!path && arguments.has("submit"))
    require_place_for_script(path.emplace(path_in(folder, "job.sh")), folder);
  if (path) write_atomically(*path, script);

  if (arguments.has("submit")) {
    submit(batch, std::filesystem::absolute(*path), submission);
  } else {
    record::tell(fmt::format("run folder: {}\n", shown_path(folder)));
  }
  return ExitStatus::done;
}

}  // namespace

Command slurm_command() {
  Command command{
      .name = "slurm",
      .summary = "Write a SLURM batch script for an experiment, or submit it",
      .operands = {{"FILE",
                    "An experiment file, or a run's folder; its job's flags work here too"}},
      .flags = own_flags(),
      .examples = {{"dist slurm exp.toml -o job.sh && sbatch job.sh",
                    "Write a script, and submit it yourself"},
                   {"dist slurm exp.toml --ranks 1,2,4,8 --repeats 3 --time 30m --submit",
                    "Submit a scaling study"},
                   {"dist slurm exp.toml --resume --time 2h --submit",
                    "Submit what is unfinished, with more time"}},
      .run = run_slurm};
  for (const JobType& type : job_types()) {
    for (Flag& flag : flags_of(Setup(type).schema)) {
      if (std::ranges::count(command.flags, flag.name, &Flag::name) > 0) continue;
      if (flag.group != flag_group("slurm")) flag.group.clear();
      command.flags.push_back(std::move(flag));
    }
  }
  return command;
}

}  // namespace dist::jobs
