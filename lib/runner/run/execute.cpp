#include "runner/run/execute.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/machine.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/launch/signals.hpp"
#include "runner/run/attempt.hpp"
#include "runner/run/child.hpp"
#include "runner/run/submission.hpp"
#include "runner/run/sweep.hpp"
#include "runner/run/sweep_folder.hpp"
#include "runner/run/terminal.hpp"

namespace dist::run {
namespace {

ExitStatus deliver(Comm& comm, const Ending& ending) {
  on_first_rank(comm, [&] {
    print(ending.output);
    if (!ending.message.empty()) complain(ending.message);
  });
  return ending.status;
}

Ending start_ranks(Comm& comm, const RunPlan& plan) {
  if (plan.needs_mpi()) return plan.invocation.launcher ? attempt(comm, plan) : run_in_child(plan);
  launch::catch_stop_signals();
  const int threads = plan.type.starts_own_ranks ? 1 : plan.options().ranks;
  return run_ranks(threads, [&](Comm& ranks) { return attempt(ranks, plan); }).front();
}

// A folder that dist named, and whose input was then refused, holds nothing of use.
void remove_if_unused(const std::string& folder) {
  if (record::is_run_folder(folder) && !never_started(record::read_run(folder))) return;
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  rmdir(std::filesystem::path(folder).parent_path().c_str());  // runs/, if that leaves it empty
}

// The whole of a single run, or the point that --point names.
ExitStatus execute_one(Comm& comm, const Plan& plan) {
  std::string folder;
  on_first_rank(comm, [&] {
    folder = plan.choose_folder(true);
    if (!plan.is_sweep()) return;
    open_sweep(plan, folder);
    record_surrounding_job(folder);
  });
  broadcast_resizing(comm, folder);
  const auto finish = [&] {
    if (plan.is_sweep()) return write_sweep_table(folder);
    if (plan.common.run.out.empty() && !plan.invocation.resume) remove_if_unused(folder);
  };
  ExitStatus status = ExitStatus::failed;
  try {
    const auto planned = [&] { return plan.run_at(plan.chosen_point().value_or(0), folder); };
    status = execute(comm, agree_naming_rank(comm, planned));
  } catch (const Error&) {
    if (comm.rank() == 0) finish();
    throw;
  }
  on_first_rank(comm, finish);
  return status;
}

}  // namespace

ExitStatus execute(Comm& comm, const RunPlan& plan) {
  record::Value earlier_summary;
  on_first_rank(comm, [&] { earlier_summary = read_summary(plan.folder()); });
  Ending ending = start_ranks(comm, plan);
  // The parent prints the result last, and then the reason that belongs under it.
  if (plan.invocation.has_parent && !ending.output.empty()) ending.message.clear();
  try {
    return deliver(comm, ending);
  } catch (const AgreedError& error) {
    // A result that cannot be shown fails the run that has just made it.
    if (comm.rank() == 0 && read_summary(plan.folder()) != earlier_summary)
      record_failure(plan.folder(), error.status(), error.what());
    throw;
  }
}

ExitStatus execute(Comm& comm, const Plan& plan) {
  agree_naming_rank(comm, [&] { plan.check_runs(); });
  if (!plan.is_sweep() || plan.invocation.point) return execute_one(comm, plan);
  return deliver(comm, run_sweep(comm, plan));
}

ExitStatus execute(Comm& comm, const JobType& type, const Received& received) {
  const config::Experiment& asked = received.experiment;
  const Invocation& how = received.invocation;
  if (asked.axes.empty())
    return execute(comm,
                   agree_naming_rank(comm, [&] { return RunPlan(type, asked.settings, how); }));
  return execute(
      comm, *agree_naming_rank(comm, [&] { return std::make_unique<Plan>(type, asked, how); }));
}

ExitStatus with_launched_ranks(const launch::Launcher& launcher, Threading threading,
                               const std::function<ExitStatus(Comm&)>& body) {
  launch::catch_stop_signals();
  MpiSession session(threading);
  Comm& world = session.world();
  if (launcher.is_ours) start_on_core(world.rank());
  ExitStatus status = ExitStatus::done;
  try {
    if (world.size() != launcher.size) {
      throw AgreedError(InputError(
          "",
          fmt::format("{} started {} copies of dist, but MPI did not connect them", launcher.name,
                      launcher.size),
          fmt::format("use `srun --mpi={}` (`srun --mpi=list` shows what there is), or the mpirun "
                      "of {}",
                      launch::usual_mpi_plugin(), mpi_library_version())));
    }
    status = body(world);
  } catch (const AgreedError& error) {
    if (world.size() == launcher.size ? world.rank() == 0 : launcher.rank == 0)
      complain(error.what());
    status = error.status();
  } catch (const std::exception&) {
    const Error error = naming_rank(world, current_error());
    complain(error.what());
    MpiSession::abort(error.status());
  }
  session.finalize();
  return status;
}

}  // namespace dist::run
