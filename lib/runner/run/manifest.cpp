#include "runner/run/manifest.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "parallel/collective/collective.hpp"
#include "runner/launch/program.hpp"
#include "runner/launch/signals.hpp"
#include "runner/record/shared_checksum.hpp"
#include "runner/run/version.hpp"

namespace dist::run {
namespace {

using record::Value;

// A model's folder may also hold notes and reports, which are free to change.
std::vector<std::string> files_under(const std::string& path, bool is_starting_point) {
  if (!is_folder(path)) return {path};
  std::vector<std::string> files;
  for (const std::string& name : names_in(path)) {
    const bool is_data = name.ends_with(".bin") || name.ends_with(".npy") ||
                         name.ends_with(".npz") || (is_starting_point && name == "solution.csv");
    if (is_data) files.push_back(record::path_in(path, name));
  }
  return files;
}

Value list_inputs(const RunPlan& plan, const std::vector<JobFile>& further) {
  Value inputs = Value::list();
  const auto add = [&](const JobFile& file) {
    Value input = Value::object(
        {{"key", file.key}, {"path", file.path}, {"bytes", InputFile(file.path).size()}});
    if (!file.name.empty()) input.set("name", file.name);
    if (file.role == JobFile::Role::input_or_output) input.set("may_be_output", true);
    inputs.push(input);
  };
  for (const config::Option& option : plan.schema().options()) {
    if (option.kind.form != config::Form::input || option.is_listed_by_job) continue;
    for (const std::string& path : option.load().value_or(config::Words())) {
      for (const std::string& file : files_under(path, option.changeable)) {
        if (is_file(file) || (file == path && !option.changeable)) add({option.key, file});
      }
    }
  }
  for (const JobFile& file : further) {
    if (file.role == JobFile::Role::folder) continue;
    if (file.role != JobFile::Role::input_or_output || is_file(file.path)) add(file);
  }
  return inputs;
}

Value slurm_job() {
  using launch::environment_variable;
  if (!environment_variable("SLURM_JOB_ID")) return {};
  return Value::object({{"job_id", environment_variable("SLURM_JOB_ID")},
                        {"array_job_id", environment_variable("SLURM_ARRAY_JOB_ID")},
                        {"array_task_id", environment_variable("SLURM_ARRAY_TASK_ID")},
                        {"cluster", environment_variable("SLURM_CLUSTER_NAME")},
                        {"partition", environment_variable("SLURM_JOB_PARTITION")},
                        {"nodes", environment_variable("SLURM_JOB_NODELIST")}});
}

}  // namespace

RunFiles fingerprint_inputs(Comm& comm, const RunPlan& plan, const record::RunFolder& earlier) {
  const auto further = agree(comm, [&] { return plan.job().further_inputs(); });
  const Value listed = agree(comm, [&] { return list_inputs(plan, further); });
  const std::string listing = record::to_json(listed);
  const std::uint64_t mine = checksum(bytes_of(listing));
  const std::uint64_t first = broadcast(comm, mine);
  std::vector<std::uint64_t> sums;
  agree(comm, [&] {
    if (mine != first) {
      throw InputError(fmt::format("rank {} on {}", comm.rank(), comm.host(comm.rank())),
                       fmt::format("sees other input files than rank 0 does: {:.400}", listing),
                       "put the inputs on a file system that all nodes share");
    }
    for (const Value& input : listed.items()) {
      sums.push_back(record::checksum_share(comm, InputFile(input["path"].text()), 0,
                                            launch::throw_if_stop_requested));
    }
  });
  allreduce(comm, std::span{sums}, Sum{});

  Value inputs = Value::list();
  for (std::size_t i = 0; i < sums.size(); ++i) {
    inputs.push(Value(listed.items()[i]).set("checksum", fmt::format("{:016x}", sums[i])));
  }
  if (further.empty()) return {inputs};
  return agree(comm, [&] { return sort_files(further, inputs, plan.folder(), earlier); });
}

Value make_manifest(const Comm& comm, const RunPlan& plan, const RunFiles& files,
                    const Value& earlier_manifest) {
  std::vector<std::string> hosts;
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (comm.node(rank) == std::ssize(hosts)) hosts.push_back(comm.host(rank));
  }
  if (plan.type.starts_own_ranks) hosts = launch::program_hosts();
  Value earlier = earlier_manifest["earlier_attempts"].items();
  if (!earlier_manifest.is_null()) {
    Value attempt;
    for (const char* key : {"started", "command", "version", "ranks", "hosts", "slurm"}) {
      attempt.set(key, earlier_manifest[key]);
    }
    earlier.push(attempt);
  }
  const Value settings = settings_of(plan.schema());
  const Build build = this_build();
  return Value::object({{"format", record::folder_format},
                        {"job", plan.type.name},
                        {"name", plan.options().name},
                        {"version", build.version},
                        {"commit", build.commit},
                        {"compiler", build.compiler},
                        {"mpi", mpi_library_version()},
                        {"command", plan.invocation.command_line},
                        {"directory", std::filesystem::current_path().string()},
                        {"started", record::utc_now()},
                        {"ranks", plan.options().ranks},
                        {"transport", settings["run.transport"]},
                        {"hosts", hosts},
                        {"slurm", slurm_job()},
                        {"inputs", files.inputs},
                        {"outputs", files.outputs},
                        {"input_folders", files.folders},
                        {"settings", settings},
                        {"earlier_attempts", earlier}});
}

}  // namespace dist::run
