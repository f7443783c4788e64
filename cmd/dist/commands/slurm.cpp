#include <fmt/core.h>

#include <algorithm>

#include "commands/commands.hpp"
#include "runner/batch/submit.hpp"
#include "runner/run/experiment.hpp"

namespace dist::cli {
namespace {

std::vector<Flag> slurm_flags() {
  return {{"output", "SCRIPT", "Write the script here, and not to standard output", 'o'},
          {"submit", "", "Submit it too, and print the job ids"},
          {"resume", "", "Go on with the run or sweep in the folder"},
          {"dry-run", "", "Print the script, and make no folder"},
          set_flag()};
}

// The command takes every job's flags, because the job is not known until its file is read.
void require_flags_of(const JobType& type, const Arguments& arguments) {
  const run::Configuration known(type);
  for (const config::FlagValue& flag : arguments.flags) {
    if (std::ranges::count(slurm_flags(), flag.name, &Flag::name) > 0 ||
        std::ranges::count(known.schema.options(), flag.name, &config::Option::flag_name) > 0) {
      continue;
    }
    throw InputError("--" + flag.name, "is not a flag of " + type.name,
                     fmt::format("see `dist {} --help`", type.name));
  }
}

ExitStatus run_slurm(const Arguments& arguments) {
  const bool resume = arguments.has("resume");
  const std::vector<JobType> types = jobs::job_types();
  const config::Experiment file =
      batch::load_batch_experiment(arguments.operands[0], resume, types);
  const JobType* type = run::job_of(file, types);
  if (type == nullptr) {
    throw InputError(file.file, "does not say which job it is for",
                     "add a first line such as job = \"vi-solve\"");
  }
  require_flags_of(*type, arguments);
  const run::Plan plan(
      *type, batch::with_profile(run::with_flags(file, *type, arguments.flags, resume), *type),
      {.resume = resume});
  batch::deliver_script(
      plan, {arguments.value("output"), arguments.has("submit"), arguments.has("dry-run")});
  return ExitStatus::done;
}

}  // namespace

Command slurm_command() {
  Command command{
      .name = "slurm",
      .summary = "Write a SLURM batch script for an experiment, or submit it",
      .operands = {{"FILE",
                    "An experiment file, or a run's folder; its job's flags work here too"}},
      .flags = slurm_flags(),
      .examples = {{"dist slurm exp.toml -o job.sh && sbatch job.sh",
                    "Write a script, and submit it yourself"},
                   {"dist slurm exp.toml --ranks 1,2,4,8 --repeats 3 --time 30m --submit",
                    "Submit a scaling study"},
                   {"dist slurm exp.toml --resume --time 2h --submit",
                    "Submit what is unfinished, with more time"}},
      .run = run_slurm};
  for (const JobType& type : jobs::job_types()) {
    for (Flag& flag : flags_of(run::Configuration(type).schema)) {
      if (std::ranges::count(command.flags, flag.name, &Flag::name) > 0) continue;
      if (flag.group != flag_group("slurm")) flag.group.clear();
      command.flags.push_back(std::move(flag));
    }
  }
  return command;
}

}  // namespace dist::cli
