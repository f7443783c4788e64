#include <fmt/core.h>

#include "jobs/registry.hpp"
#include "jobs/tables.hpp"
#include "jobs/vi/dry_run.hpp"
#include "jobs/vi/monitor.hpp"
#include "jobs/vi/outcome.hpp"
#include "jobs/vi/properties.hpp"
#include "jobs/vi/ranges.hpp"
#include "jobs/vi/snapshots.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::jobs {
namespace {

void record_model(Context& context, const problem::Model& model) {
  const problem::Instance& instance = model.instance();
  const markov::Model& block = model.block();
  if (instance.reading) record_reading(context, *instance.reading);
  for (const std::string& warning : instance.warnings) context.warn(warning);
  context.log(fmt::format("this rank holds {} states from state {} on, and {} transitions",
                          block.states(), block.first_state, block.nominal_transitions()));
}

class ViSolve : public Job {
 public:
  void declare(config::Schema& schema) override { settings_.declare(schema); }
  void check(const config::Schema& schema, const RunOptions& /*run*/) override {
    schema.locate_errors([&] { settings_.check(); });
  }
  std::string plan(Comm& comm, const RunOptions& run) const override {
    return settings_.asks_properties() ? plan_properties(comm, settings_, run)
                                       : plan_vi(comm, settings_, run);
  }

  Outcome run(Comm& comm, Context& context) const override {
    comm.start_profile();
    context.progress("loading the model");
    if (settings_.asks_properties()) return answer_properties(comm, context, settings_);
    const problem::Model model =
        load_model(comm, settings_, context.options().seed, loading_hooks(context, comm.size()));
    record_model(context, model);
    markov::Request request = request_for(comm, settings_, model.instance());
    markov::Snapshot start = starting_point(comm, context, model.instance());

    context.begin(Phase::work);
    ViMonitor monitor(context, settings_.horizon.value_or(0));
    markov::Hooks hooks{.poll = [&] { return context.poll(); },
                        .save =
                            [&](const markov::Snapshot& now) {
                              if (now.unfinished.empty())
                                return save(context, now.iterations, now.table);
                              record::CheckpointData data;
                              add_unfinished(comm, data, now.unfinished);
                              context.save_checkpoint(data);
                            }};
    if (comm.rank() == 0) {
      hooks.on_iteration = [&](const markov::IterationEvent& event) { monitor.observe(event); };
      hooks.on_decision = [&](std::string_view decision) { context.log(decision); };
    }
    const bool needs_rows = settings_.q_values || settings_.distribution || settings_.reached;
    const problem::Solved solved = solve(comm, model, std::move(request), hooks, std::move(start),
                                         needs_rows ? problem::Keep::rows : problem::Keep::nothing);
    monitor.flush();

    context.begin(Phase::write);
    const auto phase = comm.phase(Profile::Phase::write);
    // The distribution can take long, and a signal during it must not cost the solution.
    const markov::Solution& found = solved.solution;
    if ((found.stop != markov::Stop::converged || settings_.distribution) &&
        found.table.stages > 0 && !found.is_of_pairs)
      save(context, found.iterations, found.table);
    return write_outcome(comm, context, settings_, solved);
  }

 private:
  markov::Snapshot starting_point(Comm& comm, Context& context,
                                  const problem::Instance& instance) const {
    if (const auto& checkpoint = context.checkpoint())
      return agree(comm, [&] { return read_snapshot(comm, *checkpoint, instance.states.range); });
    std::vector<std::string> warnings;
    markov::Snapshot start = read_start(comm, settings_, instance, warnings);
    for (const std::string& warning : warnings) context.warn(warning);
    return start;
  }

  void save(Context& context, std::int64_t iterations, const markov::Table& table) const {
    record::CheckpointData data;
    data.scalars.set("iterations", iterations);
    data.add("values", table.values, table.stages);
    if (settings_.horizon) data.add("actions", table.actions, table.stages);
    context.save_checkpoint(data);
  }

  problem::Settings settings_;
};

}  // namespace

JobType vi_solve_job() {
  return {
      .name = "vi-solve",
      .summary = "Solve a Markov decision process, with a proven error bound",
      .examples = {{"dist vi-solve --generator maze --states 1e5 --discount 0.99 --ranks 2",
                    "solve a generated maze on 2 ranks"},
                   {"dist vi-solve --model model.csv --discount 0.95", "solve a transition table"},
                   {"dist vi-solve --model model.csv --criterion total --terminal goal",
                    "find the best way to a goal"},
                   {"dist vi-solve coin.prism coin.props --constants K=4",
                    "answer the properties of a model in the PRISM language"},
                   {"dist vi-solve pump.sm pump.csl --constants N=2:5,T=0:0.5:100",
                    "the same over ranges of constants"},
                   {"dist vi-solve maze.toml --ranks 1,2,4",
                    "run an experiment file at three rank counts"}},
      .make = [] { return std::make_unique<ViSolve>(); },
      .answers = {"value", "gain"},
      .inputs = {{"model", "a model"}, {"properties", "the model's properties"}},
      .add_sweeps = sweep_ranges};
}

}  // namespace dist::jobs
