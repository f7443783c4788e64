#include "jobs/submission.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "config/render.hpp"
#include "jobs/attempt.hpp"
#include "jobs/manifest.hpp"
#include "jobs/registry.hpp"

namespace dist::jobs {
namespace {

using record::path_in;
using record::Value;

Value read_submission(const std::string& folder) {
  return record::read_stored_json(path_in(folder, record::submission_file));
}

config::Experiment submitted_experiment(const std::string& folder) {
  const std::string file = path_in(folder, record::submission_file);
  const Value submission = read_submission(folder);
  config::Experiment experiment{.job = config::Setting{{submission["job"].text()}, false, file}};
  std::vector<config::FlagValue> flags;
  for (const Value& assignment : submission["assignments"].items()) {
    flags.push_back({"set", assignment.text()});
  }
  const std::vector<JobType> types = job_types();
  config::apply_flags(experiment, Setup(*job_of(experiment, types)).schema, flags);
  for (auto& [key, setting] : experiment.settings) setting.where = file;
  return experiment;
}

}  // namespace

Value describe_submission(const Request& request, const std::string& folder) {
  config::Settings settings = request.experiment.settings;
  settings.erase("run.out");
  const Value earlier = read_submission(folder);
  return Value::object({{"format", record::folder_format},
                        {"job", request.type.name},
                        {"assignments", config::assignments(Setup(request.type).schema, settings,
                                                            request.experiment.axes)},
                        {"job_ids", earlier["job_ids"].items()}});
}

config::Experiment read_operand_for_slurm(const Arguments& arguments) {
  std::filesystem::path folder = std::filesystem::absolute(arguments.operands.front());
  if (folder.filename() == record::config_file) folder = folder.parent_path();
  if (!is_folder(folder) || read_submission(folder)["assignments"].is_null())
    return read_operand(arguments);

  config::Experiment submitted = submitted_experiment(folder);
  if (!record::is_run_folder(folder) && !record::is_sweep_folder(folder)) {
    if (arguments.has("resume")) submitted.settings["run.out"] = {{folder}};
    return submitted;
  }
  config::Experiment experiment = read_operand(arguments);
  // config.toml has a rank count even where the script took it from the nodes.
  experiment.settings.erase("run.ranks");
  for (const auto& [key, setting] : submitted.settings) {
    if (key.starts_with("slurm.") || key == "run.ranks") experiment.settings.insert({key, setting});
  }
  return experiment;
}

bool was_submitted(const std::string& folder) {
  return !read_submission(folder)["job_ids"].items().empty();
}

void require_not_submitted(const std::string& folder) {
  if (!was_submitted(folder)) return;
  const Value submission = read_submission(folder);
  throw InputError(
      shown_path(folder),
      fmt::format("was already submitted, as job {}", submission["job_ids"].items().back().text()),
      "go on with it with --resume, or choose another --out");
}

void require_submitted_problem(const Setup& setup, const std::string& folder) {
  if (!was_submitted(folder)) return;
  const config::Experiment submitted = submitted_experiment(folder);
  const std::string& job = submitted.job->words.front();
  if (job != setup.type.name) {
    throw InputError(shown_path(folder), "was submitted for " + job, "choose another --out");
  }
  require_same_problem(setup.schema, settings_of(Setup(setup.type, submitted.settings).schema),
                       shown_path(folder));
}

}  // namespace dist::jobs
