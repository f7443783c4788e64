#pragma once

#include "jobs/vi/monitor.hpp"
#include "library/solve_supervisor.hpp"
#include "markov/service/settings.hpp"

namespace dist::jobs {

// Gives a solve the run's phases, metrics, signals and checkpoints.
class ViSupervisor final : public SolveSupervisor {
 public:
  ViSupervisor(Comm& comm, Context& context, const problem::Settings& settings)
      : comm_(comm),
        context_(context),
        settings_(settings),
        monitor_(context, settings.horizon.value_or(0)) {}

  bool needs_model_afterwards() const override {
    return settings_.q_values || settings_.distribution;
  }
  std::optional<vi::Snapshot> resume(Range block) override;
  void warn(std::string_view warning) override { context_.warn(warning); }
  vi::Hooks begin() override;

  // Collective. Ends the phase of work, with a checkpoint if the run may have to go on.
  void end(const vi::Solution& solution);

 private:
  void save(std::int64_t iterations, const vi::Table& table);

  Comm& comm_;
  Context& context_;
  const problem::Settings& settings_;
  ViMonitor monitor_;
};

}  // namespace dist::jobs
