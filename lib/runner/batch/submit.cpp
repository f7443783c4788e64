#include "runner/batch/submit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/config/render.hpp"
#include "base/units.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/batch/directives.hpp"
#include "runner/batch/scheduler.hpp"
#include "runner/record/claim.hpp"
#include "runner/run/experiment.hpp"
#include "runner/run/resume.hpp"
#include "runner/run/submission.hpp"
#include "runner/run/sweep_folder.hpp"
#include "runner/run/terminal.hpp"

namespace dist::batch {
namespace {

using record::path_in;
using record::Value;
using run::Plan;
using run::print;
using run::shown_path;

struct ShapedRun {
  Shape shape;
  run::RunPlan plan;  // with the rank count that the shape gives it
};

ShapedRun shaped_run(const Plan& plan, std::size_t index, const std::string& folder) {
  config::Settings settings = plan.settings_at(index, folder);
  const run::Configuration asked(plan.type, settings);
  RankWish wish{
      .threads = asked.run.transport == run::TransportKind::threads,
      .in_sweep = std::ranges::count(plan.experiment.axes, "run.ranks", &config::Axis::key) > 0};
  if (asked.run.ranks != run::all_cores) {
    wish.ranks = asked.schema.given("run.ranks")
                     ? asked.run.ranks
                     : asked.slurm.nodes.value_or(1) * asked.slurm.tasks_per_node.value_or(1);
  }
  const Shape shape = shape_of(wish, asked.slurm, asked.schema);
  if (wish.in_sweep && !shape.tasks) {
    asked.schema.refuse("run.ranks",
                        "in a sweep over ranks on SLURM, \"all\" needs slurm.tasks_per_node",
                        "set it, or give numbers");
  }
  if (const std::optional<int> ranks = wish.threads ? wish.ranks : shape.tasks)
    settings["run.ranks"].words = {std::to_string(*ranks)};
  return {shape, {plan.type, settings, plan.invocation}};
}

// The script always passes --resume, so what the folder holds is checked now.
std::vector<BatchJob> unfinished_jobs(const Plan& plan, const std::string& folder,
                                      const std::set<std::string>& queued) {
  std::vector<BatchJob> jobs;
  Comm alone = solo_comm();
  for (std::size_t i = 0; i < plan.run_count(); ++i) {
    const auto [shape, run] = shaped_run(plan, i, folder);
    if (!jobs.empty() && jobs.front().shape.tasks.has_value() != shape.tasks.has_value())
      run.schema().refuse("run.ranks", "this sweep needs a number for run.ranks on SLURM",
                          "set one");
    if (is_folder(run.folder()) && run::is_complete(alone, run)) continue;
    if (queued.contains(plan.is_sweep() ? plan.points()[i].folder : "")) continue;
    plan.is_sweep() ? add_point(jobs, shape, static_cast<int>(i)) : jobs.push_back({shape, {}});
  }
  if (!jobs.empty()) return jobs;
  throw InputError(shown_path(folder),
                   queued.empty() ? "has already finished, so there is nothing to submit"
                                  : "all that is unfinished is in SLURM's queue already",
                   queued.empty() ? "choose another --out to run it again"
                                  : "wait for those jobs, or scancel them first");
}

// For --set, without the keys that `is_left_out` picks.
config::Words assignments_of(const Plan& plan, const auto& is_left_out) {
  config::Settings settings = plan.experiment.settings;
  std::erase_if(settings, [&](const auto& entry) {
    return entry.first == "run.out" || is_left_out(entry.first, entry.second);
  });
  return config::assignments(plan.common.schema, settings, plan.experiment.axes);
}

// A profile's keys are left out, so that a later script follows changes to the profile.
Value describe_submission(const Plan& plan, const std::string& folder, Scheduler& scheduler) {
  const auto is_from_profile = [&](const std::string& /*key*/, const config::Setting& setting) {
    return setting.where.starts_with(plan.common.slurm.profile + ":");
  };
  const Value earlier = run::read_submission(folder);
  const Clusters& named = scheduler.script_clusters();
  return Value::object({{"format", record::folder_format},
                        {"job", plan.type.name},
                        {"assignments", assignments_of(plan, is_from_profile)},
                        {"job_ids", earlier["job_ids"].items()},
                        {"clusters", earlier["clusters"]},
                        {"script_clusters", std::vector(named.begin(), named.end())},
                        {"tasks", scheduler.points_of_tasks()}});
}

// Two submissions at once would each find the queue empty.
std::unique_ptr<record::Lease> sole_submitter(const std::string& folder) {
  if (auto lease = record::Lease::take(folder, "submitter")) return lease;
  throw InputError(shown_path(folder), "is being submitted by another process",
                   "wait for that, and see `dist status`");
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
  require_replaceable(path, "a script of `dist slurm`", is_batch_script);
  const std::string parent =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path)).parent_path();
  if (is_folder(parent) || parent == run_folder) return;
  throw InputError(path, "there is no such folder", "make it, or give -o another name");
}

void submit_and_record(const Batch& batch, const std::string& script_path) {
  submit(batch, std::filesystem::absolute(script_path),
         [&](const BatchJob& job, const run::SlurmJob& queued) {
           run::record_job(batch.folder, queued);
           const std::int64_t points = std::ssize(job.points);
           print(fmt::format("submitted job {}{}\n", queued.id,
                             points == 0 ? "" : " (" + counted(points, "point") + ")"));
         });
  print(fmt::format("follow it with: dist status {}\n",
                    launch::shell_quoted(shown_path(batch.folder))));
}

}  // namespace

config::Experiment load_batch_experiment(const std::string& path, bool resume,
                                         const std::vector<run::JobType>& types) {
  std::filesystem::path folder = std::filesystem::absolute(path);
  if (folder.filename() == record::config_file) folder = folder.parent_path();
  const Value submission = run::read_submission(folder);
  if (submission["assignments"].is_null()) return run::load_experiment(path);

  const config::Setting job{{submission["job"].text()}, false, folder / record::submission_file};
  config::Experiment submitted =
      run::submitted_experiment(folder, *run::job_of({.job = job}, types));
  if (!record::is_run_folder(folder) && !record::is_sweep_folder(folder)) {
    if (resume) submitted.settings["run.out"] = {{folder}};
    return submitted;
  }
  config::Experiment experiment = run::load_experiment(path);
  // config.toml has a rank count even where the script took it from the nodes.
  experiment.settings.erase("run.ranks");
  for (const auto& [key, setting] : submitted.settings) {
    if (key.starts_with("slurm.") || key == "run.ranks") experiment.settings.insert({key, setting});
  }
  return experiment;
}

config::Experiment with_profile(config::Experiment experiment, const run::JobType& type) {
  if (const auto usual = launch::environment_variable("DIST_SLURM_PROFILE"))
    experiment.settings.insert({"slurm.profile", {{std::filesystem::absolute(*usual)}}});
  const std::string path = run::Configuration(type, experiment.settings).slurm.profile;
  if (path.empty()) return experiment;
  for (const auto& [key, setting] : config::read_experiment(path).settings) {
    if (!key.starts_with("slurm.") || key == "slurm.profile") {
      throw InputError(setting.where, "a profile cannot set " + key,
                       "keep only the site's keys, under [slurm]");
    }
    experiment.settings.insert({key, setting});
  }
  return experiment;
}

void deliver_script(const Plan& plan, const Delivery& delivery) {
  const auto is_for_slurm = [](const std::string& key, const config::Setting& /*setting*/) {
    return key.starts_with("slurm.");
  };
  Batch batch{.job = plan.type.name,
              .name = plan.name(),
              .folder = plan.choose_folder(false),
              .assignments = assignments_of(plan, is_for_slurm),
              .options = checked_options(plan.common.schema, plan.common.slurm),
              .starts_own_ranks = plan.type.starts_own_ranks};
  require_spellable(batch.name, batch.folder);
  std::optional<std::string> path = delivery.script_path;
  if (path) require_place_for_script(*path, batch.folder);
  const bool will_submit = delivery.submit && !delivery.dry_run;
  // SLURM does not make the folder of its log, and fails the job without a word if there is none.
  const auto make_folder = [&] { record::make_folder(batch.folder = plan.choose_folder(true)); };
  std::unique_ptr<record::Lease> lease;
  if (will_submit) {
    // The lease needs the folder, and a plan that is refused must leave none.
    if (!is_folder(batch.folder)) unfinished_jobs(plan, batch.folder, {});
    make_folder();
    lease = sole_submitter(batch.folder);
  }
  Queues queues;
  Scheduler scheduler(batch.folder, queues, will_submit, batch.options.extra);
  const bool resume = plan.invocation.resume;
  batch.jobs = unfinished_jobs(plan, batch.folder,
                               resume ? scheduler.points_in_queue() : std::set<std::string>());
  if (delivery.dry_run) return print(batch_script(batch));

  if (!will_submit) make_folder();
  const std::string& folder = batch.folder;
  const Value submission = describe_submission(plan, folder, scheduler);
  if (plan.is_sweep()) run::open_sweep(plan, folder);
  record::write_json(path_in(folder, record::submission_file), submission);
  if (!path && delivery.submit)
    require_place_for_script(path.emplace(path_in(folder, "job.sh")), folder);
  path ? write_atomically(*path, batch_script(batch)) : print(batch_script(batch));

  if (delivery.submit) return submit_and_record(batch, *path);
  record::tell(fmt::format("run folder: {}\n", shown_path(folder)));
}

}  // namespace dist::batch
