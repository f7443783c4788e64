#include <fmt/core.h>

#include <filesystem>

#include "commands/commands.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/launch/own_input.hpp"
#include "runner/launch/program.hpp"
#include "runner/record/recorder.hpp"
#include "runner/run/child.hpp"
#include "runner/run/dry_run.hpp"
#include "runner/run/execute.hpp"
#include "runner/run/experiment.hpp"

namespace dist::cli {
namespace {

using OptionalLauncher = std::optional<launch::Launcher>;

// The operands are an experiment, or else the job's inputs, which stand for their flags.
config::Experiment experiment_of(const JobType& type, const Arguments& arguments) {
  const std::vector<std::string>& files = arguments.operands;
  config::Experiment experiment;
  std::vector<config::FlagValue> flags = arguments.flags;
  if (!files.empty() && (type.inputs.empty() || run::names_experiment(files[0]))) {
    if (files.size() > 1) {
      throw InputError(
          "", fmt::format("\"{}\" is one argument too many", files[1]),
          fmt::format("{} is taken for an experiment, so name other files with flags such as --{}",
                      files[0], type.inputs[1].flag));
    }
    experiment = run::load_experiment(files[0]);
    run::require_job(experiment, type, jobs::job_types());
  } else if (!files.empty()) {
    for (std::size_t k = 0; k < files.size(); ++k) {
      const run::JobInput& input = type.inputs[k];
      if (arguments.value(input.flag)) {
        throw InputError(
            files[k], fmt::format("is taken for {}, and --{} is given too", input.what, input.flag),
            "name all files with flags, or none");
      }
      flags.push_back({input.flag, files[k]});
    }
    experiment.settings["name"] = {{std::filesystem::path(files[0]).stem()}};
  }
  return run::with_flags(std::move(experiment), type, flags, arguments.has("resume"));
}

std::vector<Operand> operands_of(const JobType& type) {
  std::string first = "An experiment file in TOML, or a run's folder";
  if (!type.inputs.empty())
    first += fmt::format("; or {}, as with --{}", type.inputs[0].what, type.inputs[0].flag);
  std::vector<Operand> operands{{"FILE",
                                 first + ". Flags override it, and commas in a flag make a sweep",
                                 Operand::Count::optional}};
  for (std::size_t k = 1; k < type.inputs.size(); ++k) {
    const auto& [flag, what] = type.inputs[k];
    operands.push_back({fmt::format("FILE{}", k + 1),
                        fmt::format("After {}: {}, as with --{}", type.inputs[0].what, what, flag),
                        Operand::Count::optional});
  }
  return operands;
}

std::unique_ptr<const run::Plan> make_plan(const JobType& type, const Arguments& arguments,
                                           const OptionalLauncher& launcher) {
  const run::Invocation invocation{.resume = arguments.has("resume"),
                                   .json = arguments.has("json"),
                                   .verbosity = arguments.has("verbose") ? record::Level::info
                                                : arguments.has("quiet") ? record::Level::warning
                                                                         : record::Level::notice,
                                   .command_line = arguments.line,
                                   .point = arguments.value("point"),
                                   .launcher = launcher};
  return std::make_unique<run::Plan>(type, experiment_of(type, arguments), invocation);
}

// A program's input must be a file, so that every point and every attempt gets the same.
ExitStatus refusing_own_input(const std::function<ExitStatus()>& run) {
  constexpr int patience_ms = 200;
  const auto refuse_if = [](launch::OwnInput input) {
    if (input != launch::OwnInput::redirected) return;
    throw InputError("", "the standard input of dist does not reach the program",
                     "name a file with --inputs FILE --stdin NAME, or the keys exec.inputs and "
                     "exec.stdin. If it is not for the program, add < /dev/null");
  };
  const launch::OwnInput input = launch::own_input(patience_ms);
  refuse_if(input);
  if (input == launch::OwnInput::inherited)
    record::tell(
        "dist: warning: standard input is left unread; the program reads only exec.stdin\n");
  const ExitStatus status = run();
  if (status == ExitStatus::done)
    refuse_if(launch::own_input(0));  // a slow writer's has come since
  return status;
}

ExitStatus run_job(const JobType& type, const Arguments& arguments) {
  const OptionalLauncher launcher = launch::surrounding_launcher();
  const std::optional<std::string> parents_plan = arguments.value("plan");
  bool needs_mpi = launcher && !type.starts_own_ranks &&
                   (launcher->size > 1 || (parents_plan && launcher->is_ours));
  std::unique_ptr<const run::Plan> plan;
  if (!needs_mpi && !parents_plan) {
    plan = make_plan(type, arguments, launcher);
    needs_mpi =
        launcher && type.is_benchmark && plan->common.run.transport == run::TransportKind::mpi;
  }

  const auto body = [&](Comm& comm) {
    if (parents_plan)
      return run::execute(comm, type, run::receive_plan(comm, *parents_plan, launcher));
    if (!plan) plan = agree_naming_rank(comm, [&] { return make_plan(type, arguments, launcher); });
    if (!arguments.has("dry-run")) return run::execute(comm, *plan);
    const std::string text = run::dry_run(comm, *plan);
    on_first_rank(comm, [&] { print(text); });
    return ExitStatus::done;
  };
  if (needs_mpi) return run::with_launched_ranks(*launcher, type.threading, body);
  Comm alone = solo_comm();
  if (!type.starts_own_ranks || parents_plan || launch::batch_ranks()) return body(alone);
  return refusing_own_input([&] { return body(alone); });
}

}  // namespace

Command job_command(const JobType& type) {
  Command command{.name = type.name,
                  .summary = type.summary,
                  .operands = operands_of(type),
                  .flags = {set_flag(),
                            {"resume", "", "Go on with the run or sweep in the folder"},
                            {"dry-run", "", "Check everything, inputs too, and print the plan"},
                            {"json", "", "Print the summary as JSON"},
                            {"quiet", "", "Show no progress", 'q'},
                            {"verbose", "", "Show rank 0's log", 'v'},
                            {"point", "N", "Run only this point of a sweep, counted from 0"},
                            {.name = "plan", .placeholder = "FILE", .group = ""}},
                  .examples = type.examples,
                  .run = [type](const Arguments& arguments) { return run_job(type, arguments); }};
  for (Flag& flag : flags_of(run::Configuration(type).schema)) {
    // With its only input named, a job has no use for an operand that is no experiment.
    if (type.inputs.size() == 1 && flag.name == type.inputs[0].flag) {
      flag.takes_further = std::not_fn(run::names_experiment);
    }
    if (flag.group == flag_group("slurm")) flag.group.clear();
    command.flags.push_back(std::move(flag));
  }
  return command;
}

}  // namespace dist::cli
