#include "jobs/vi/supervisor.hpp"

#include "parallel/collective/agree.hpp"

namespace dist::jobs {

std::optional<vi::Snapshot> ViSupervisor::resume(Range block) {
  if (!context_.checkpoint()) return std::nullopt;
  return agree(comm_, [&] {
    const record::Checkpoint& checkpoint = *context_.checkpoint();
    vi::Snapshot snapshot{checkpoint.scalars()["iterations"].integer(),
                          {checkpoint.rows("values"), checkpoint.read<double>("values", block)}};
    if (checkpoint.has("actions"))
      snapshot.table.actions = checkpoint.read<mdp::Index>("actions", block);
    return snapshot;
  });
}

vi::Hooks ViSupervisor::begin() {
  context_.begin(Phase::work);
  vi::Hooks hooks{
      .poll = [this] { return context_.poll(); },
      .save = [this](const vi::Snapshot& state) { save(state.iterations, state.table); }};
  if (comm_.rank() == 0) {
    hooks.on_iteration = [this](const vi::IterationEvent& event) { monitor_.observe(event); };
    hooks.on_decision = [this](std::string_view decision) { context_.log(decision); };
  }
  return hooks;
}

void ViSupervisor::end(const vi::Solution& solution) {
  monitor_.flush();
  context_.begin(Phase::write);
  // The distribution can take long, and a signal during it must not cost the solution.
  if ((solution.stop != vi::Stop::converged || settings_.distribution) &&
      solution.table.stages > 0) {
    save(solution.iterations, solution.table);
  }
}

void ViSupervisor::save(std::int64_t iterations, const vi::Table& table) {
  record::CheckpointData data;
  data.scalars.set("iterations", iterations);
  data.add("values", table.values, table.stages);
  if (settings_.horizon) data.add("actions", table.actions, table.stages);
  context_.save_checkpoint(data);
}

}  // namespace dist::jobs
