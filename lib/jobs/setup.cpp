#include "jobs/setup.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "config/render.hpp"
#include "core/machine.hpp"
#include "jobs/registry.hpp"
#include "jobs/sweep.hpp"
#include "record/claim.hpp"
#include "record/folder.hpp"

namespace dist::jobs {
namespace {

constexpr int max_ranks = 1'000'000;
constexpr int max_threads = 4096;

void declare(config::Schema& schema, RunOptions& run) {
  using namespace config;
  schema
      .add("name", run.name, text(),
           "Names the run folder and the batch job; by default the file's stem")
      .example(R"("study")")
      .may_change();
  schema.table("run", "Where and how it runs");
  schema
      .add("ranks", run.ranks, or_word(count(1, max_ranks), "all", all_cores),
           "How many ranks; \"all\" is the physical cores. Under mpirun or srun, its count")
      .may_change();
  schema
      .add(
          "transport", run.transport,
          choice<TransportKind>({{"mpi", TransportKind::mpi}, {"threads", TransportKind::threads}}),
          "Ranks as MPI processes, or as threads of one process")
      .may_change();
  schema
      .add("out", run.out, path(),
           "The run folder; by default a new one under runs/ in the working directory")
      .example(R"("runs/study")");
  schema.add("seed", run.seed, count(0), "Seeds everything that is random");
  schema
      .add("checkpoint_every", run.checkpoint_every, duration(),
           "Time between checkpoints; 0 for none but on a signal")
      .may_change();
}

void require_inputs(const config::Schema& schema) {
  for (const config::Option& option : schema.options()) {
    if (option.kind.form != config::Form::input) continue;
    for (const std::string& path : option.load().value_or(config::Words())) {
      if (access(path.c_str(), R_OK) == 0) continue;
      schema.refuse(option.key, fmt::format("cannot read {}: {}", path, last_system_error()),
                    "paths in a file are relative to that file, and paths in flags to the working "
                    "directory; every rank must see them");
    }
  }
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

Setup::Setup(const JobType& job_type, const config::Settings& settings)
    : type(job_type), job(job_type.make()) {
  if (type.is_benchmark) run.ranks = all_cores;
  declare(schema, run);
  job->declare(schema);
  config::declare(schema, sweep);
  launch::declare(schema, slurm);
  schema.keep_out_of_sweeps({"name", "run.out", "sweep", "slurm"});

  schema.assign(settings);
  const auto ranks = settings.find("run.ranks");
  ranks_from_flag_ = ranks != settings.end() && config::is_from_flag(ranks->second);
}

void Setup::settle(const std::optional<launch::Launcher>& launcher) {
  if (launcher && run.transport == TransportKind::mpi) {
    if (ranks_from_flag_ && run.ranks != all_cores && run.ranks != launcher->size) {
      schema.refuse("run.ranks",
                    fmt::format("{} ranks were asked for, but {} started {}", run.ranks,
                                launcher->name, launcher->size),
                    "drop the flag, or drop the launcher: dist starts mpirun itself");
    }
    run.ranks = launcher->size;
  } else if (launcher && launcher->size > 1) {
    schema.refuse("run.transport",
                  fmt::format("threads run in one process, but {} started {}", launcher->name,
                              launcher->size),
                  "start one process, or use --transport mpi");
  }
  if (run.ranks == all_cores) run.ranks = std::max(physical_cores(), type.is_benchmark ? 2 : 1);
  if (run.transport == TransportKind::threads && run.ranks > max_threads) {
    schema.refuse("run.ranks", fmt::format("threads run at most {} ranks", max_threads),
                  "use fewer, or --transport mpi");
  }
  require_inputs(schema);
  job->check(schema, run);
}

record::Console Request::console() const {
  using record::Level;
  const std::optional<launch::Launcher> launcher = launch::surrounding_launcher();
  return {arguments.has("verbose") ? Level::info
          : arguments.has("quiet") ? Level::warning
                                   : Level::notice,
          launch::terminal_columns(), launcher && launcher->is_ours};
}

config::Experiment read_operand(const Arguments& arguments) {
  if (arguments.operands.empty()) return {};
  const std::string& path = arguments.operands.front();
  const bool is_stored = record::is_run_folder(path) || record::is_sweep_folder(path);
  return config::read_experiment(is_stored ? record::path_in(path, record::config_file) : path);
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

Request make_request(const JobType& type, config::Experiment experiment,
                     const Arguments& arguments) {
  const std::vector<JobType> types = job_types();
  const JobType* meant = job_of(experiment, types);
  if (meant != nullptr && meant->name != type.name &&
      (experiment.job || tables_in_common(experiment, type) == 0)) {
    throw InputError(
        experiment.file, fmt::format("is an experiment for {}, not {}", meant->name, type.name),
        fmt::format("run `dist {} {}`", meant->name, launch::shell_quoted(experiment.file)));
  }

  Setup base(type);
  config::apply_flags(experiment, base.schema, arguments.flags);
  const std::filesystem::path file = experiment.file;
  const std::string stem = is_file(file) ? file.stem().string() : "";
  experiment.settings.insert({"name", {{stem.empty() ? type.name : stem}}});
  base.schema.assign(experiment.settings);
  std::vector<config::Point> points = config::expand(experiment, base.schema, base.sweep);

  if (base.run.out.empty() && arguments.has("resume") && file.filename() == record::config_file) {
    const std::string folder = std::filesystem::canonical(file).parent_path();
    if (record::is_run_folder(folder) || record::is_sweep_folder(folder)) base.run.out = folder;
  }
  Request request{type,          arguments,   std::move(experiment), std::move(points),
                  base.run.name, base.run.out};
  keep_point_folders(request);
  return request;
}

std::string choose_folder(const Request& request, bool create) {
  if (!request.out.empty()) return request.out;
  if (!request.resume()) return record::new_run_folder(request.name, create);
  if (const auto latest = record::latest_run_folder(request.name)) return *latest;
  throw InputError("--resume", fmt::format("runs/ holds no run named {}", request.name),
                   "name its folder with --out");
}

std::unique_ptr<Setup> settled_setup(const Request& request, const config::Point* point,
                                     const std::optional<launch::Launcher>& launcher) {
  const config::Experiment& experiment = request.experiment;
  auto setup = std::make_unique<Setup>(request.type, point != nullptr
                                                         ? config::settings_at(experiment, *point)
                                                         : experiment.settings);
  setup->settle(launcher);
  return setup;
}

std::vector<std::string> command_for(const Request& request, config::Settings settings,
                                     const std::string& folder) {
  settings.erase("run.out");
  std::vector<std::string> words{launch::own_program(), request.type.name, "--out", folder};
  for (const std::string& assignment : config::assignments(Setup(request.type).schema, settings)) {
    words.insert(words.end(), {"--set", assignment});
  }
  for (const std::string name : {"resume", "json", "quiet", "verbose"}) {
    if (request.arguments.has(name)) words.push_back("--" + name);
  }
  return words;
}

Flag set_flag() {
  return {"set", "KEY=VALUE", "Set any key, as in --set run.seed=7; lists and quotes as in TOML"};
}

std::string flag_group(const std::string& table) {
  return table.empty() ? Flag().group : fmt::format("Keys of [{}]", table);
}

std::vector<Flag> flags_of(const config::Schema& schema) {
  std::vector<Flag> flags;
  for (const config::Option& option : schema.options()) {
    std::string help = option.help;
    if (option.kind.form == config::Form::plain) help += ". Takes " + config::takes(option);
    const std::string usual = config::default_value(option);
    if (!usual.empty()) help += fmt::format(" (default {})", usual);
    flags.push_back({.name = option.flag_name,
                     .placeholder = option.kind.placeholder,
                     .help = help,
                     .group = flag_group(option.table),
                     .negatable = option.kind.form == config::Form::boolean,
                     .choices = option.kind.keywords});
  }
  return flags;
}

}  // namespace dist::jobs
