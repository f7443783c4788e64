#include "runner/run/experiment.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/strings.hpp"
#include "runner/launch/process.hpp"
#include "runner/record/folder.hpp"
#include "runner/run/configuration.hpp"

namespace dist::run {
namespace {

bool holds_runs(const std::string& path) {
  return record::is_run_folder(path) || record::is_sweep_folder(path);
}

std::ptrdiff_t tables_in_common(const config::Experiment& experiment, const JobType& type) {
  config::Schema schema;
  const std::unique_ptr<Job> job = type.make();
  job->declare(schema);
  return std::ranges::count_if(schema.tables(), [&](const config::Table& table) {
    const auto sweeps_it = [&](const auto& axis) { return axis.key.starts_with(table.name + "."); };
    return std::ranges::count(experiment.tables, table.name) > 0 ||
           std::ranges::any_of(experiment.axes, sweeps_it);
  });
}

}  // namespace

bool names_experiment(const std::string& path) {
  const std::string extension = lowercase(std::filesystem::path(path).extension().string());
  if (extension == ".toml" || is_folder(path)) return true;
  if (extension == ".csv" || extension == ".tsv") return false;  // may begin with Excel's sep=;
  if (is_file(path)) return config::begins_as_toml(path);
  // A pipe, or a slip for a run's folder.
  return extension.empty() || access(path.c_str(), F_OK) == 0;
}

config::Experiment load_experiment(const std::string& path) {
  return config::read_experiment(holds_runs(path) ? record::path_in(path, record::config_file)
                                                  : path);
}

const JobType* job_of(const config::Experiment& experiment, const std::vector<JobType>& types) {
  if (experiment.job) {
    config::Words names;
    for (const JobType& type : types) {
      if (type.name == experiment.job->words.front()) return &type;
      names.push_back(type.name);
    }
    throw InputError(experiment.job->where,
                     fmt::format("job takes {}, not \"{:.80}\"", config::keyword(names).info.takes,
                                 experiment.job->words.front()),
                     "");
  }
  const JobType* best = nullptr;
  std::ptrdiff_t most = 0;
  for (const JobType& type : types) {
    const std::ptrdiff_t common = tables_in_common(experiment, type);
    if (common > most) best = &type;
    most = std::max(most, common);
  }
  return best;
}

void require_job(const config::Experiment& experiment, const JobType& type,
                 const std::vector<JobType>& types) {
  const JobType* meant = job_of(experiment, types);
  if (meant == nullptr || meant->name == type.name) return;
  if (!experiment.job && tables_in_common(experiment, type) > 0) return;
  throw InputError(
      experiment.file, fmt::format("is an experiment for {}, not {}", meant->name, type.name),
      fmt::format("run `dist {} {}`", meant->name, launch::shell_quoted(experiment.file)));
}

config::Experiment with_flags(config::Experiment experiment, const JobType& type,
                              const std::vector<config::FlagValue>& flags, bool resume) {
  config::apply_flags(experiment, Configuration(type).schema, flags);
  if (type.add_sweeps) type.add_sweeps(experiment);
  const std::filesystem::path file = experiment.file;
  const std::string stem = is_file(file) ? file.stem().string() : "";
  experiment.settings.insert({"name", {{stem.empty() ? type.name : stem}}});
  if (resume && file.filename() == record::config_file) {
    const std::string folder = std::filesystem::canonical(file).parent_path();
    if (holds_runs(folder)) experiment.settings.insert({"run.out", {{folder}}});
  }
  return experiment;
}

}  // namespace dist::run
