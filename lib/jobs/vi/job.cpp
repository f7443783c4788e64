#include <fmt/core.h>

#include <algorithm>

#include "analysis/solve.hpp"
#include "collective/agree.hpp"
#include "core/units.hpp"
#include "jobs/registry.hpp"
#include "jobs/tables.hpp"
#include "jobs/vi/dry_run.hpp"
#include "jobs/vi/extras.hpp"
#include "jobs/vi/monitor.hpp"
#include "jobs/vi/outcome.hpp"
#include "jobs/vi/properties.hpp"
#include "launch/signals.hpp"
#include "problem/request.hpp"
#include "vi/solve.hpp"

namespace dist::jobs {
namespace {

void save(Context& context, std::int64_t iterations, const vi::Table& table,
          const vi::Problem& problem) {
  record::CheckpointData data;
  data.scalars.set("iterations", iterations);
  data.add("values", table.values, table.stages);
  if (problem.criterion == vi::Criterion::finite) data.add("actions", table.actions, table.stages);
  context.save_checkpoint(data);
}

vi::Snapshot restore(const record::Checkpoint& checkpoint, Range block) {
  vi::Snapshot snapshot{checkpoint.scalars()["iterations"].integer(),
                        {checkpoint.rows("values"), checkpoint.read<double>("values", block)}};
  if (checkpoint.has("actions"))
    snapshot.table.actions = checkpoint.read<mdp::Index>("actions", block);
  return snapshot;
}

class ViSolve : public Job {
 public:
  void declare(config::Schema& schema) override { settings_.declare(schema); }
  void check(const config::Schema& schema, const RunOptions& /*run*/) override {
    settings_.check(schema);
  }
  std::string plan(Comm& comm, const RunOptions& run) const override {
    return settings_.asks_properties() ? plan_properties(comm, settings_)
                                       : plan_vi(comm, settings_, run);
  }

  Outcome run(Comm& comm, Context& context) const override {
    context.progress("loading the model");
    if (settings_.asks_properties()) return answer_properties(comm, context, settings_);
    const auto admit = [&](const mdp::ModelSize& whole, double reading_bytes) {
      launch::throw_if_stop_requested();  // a long table comes here again and again
      admit_if_it_fits(comm, settings_)(whole, reading_bytes);
    };
    problem::LoadedModel model = load_model(
        comm, settings_, context.options().seed, admit,
        [&](std::int64_t states) { watch_exploration(context, comm.size(), states); },
        launch::throw_if_stop_requested);
    const auto& [block, instance] = model;
    if (instance.reading) record_reading(context, *instance.reading);
    for (const std::string& warning : instance.warnings) context.warn(warning);
    context.log(fmt::format("this rank holds {} states from state {} on, and {} transitions",
                            block.states(), block.first_state, block.nominal_transitions()));
    const analysis::Request request = request_for(comm, settings_, instance);
    const vi::Snapshot start = starting_point(comm, context, instance);

    context.begin(Phase::work);
    const vi::Solution solution = solve(comm, context, model, request, start);

    context.begin(Phase::write);
    const std::optional<std::vector<std::string>> files =
        write(comm, context, instance, request.problem, solution);
    Outcome outcome = describe_solution(comm, instance, request, solution, files);
    if (files) write_extras(comm, context, settings_, model, request, solution, outcome);
    return outcome;
  }

 private:
  vi::Snapshot starting_point(Comm& comm, Context& context,
                              const problem::Instance& instance) const {
    if (context.checkpoint()) {
      return agree(comm, [&] { return restore(*context.checkpoint(), instance.states.range); });
    }
    if (settings_.init.empty()) return {};
    formats::EarlierValues earlier = read_values(comm, settings_.init, instance.states);
    if (earlier.missing > 0) {
      context.warn(fmt::format("{} lacks {} of the states; they start from 0", settings_.init,
                               format_count(earlier.missing)));
    }
    return {.table = {.stages = 1, .values = std::move(earlier.values)}};
  }

  vi::Solution solve(Comm& comm, Context& context, problem::LoadedModel& model,
                     const analysis::Request& request, const vi::Snapshot& start) const {
    const vi::Problem& problem = request.problem;
    ViMonitor monitor(context, problem.horizon);
    vi::Hooks hooks;
    if (comm.rank() == 0) {
      hooks.on_iteration = [&](const vi::IterationEvent& event) { monitor.observe(event); };
      hooks.on_decision = [&](std::string_view decision) { context.log(decision); };
    }
    hooks.poll = [&] { return context.poll(); };
    hooks.save = [&](const vi::Snapshot& state) {
      save(context, state.iterations, state.table, problem);
    };
    // The solver saves memory by changing the model, unless that is needed afterwards.
    const bool is_needed = settings_.q_values || settings_.distribution ||
                           request.temperature > 0 || problem.criterion == vi::Criterion::total;
    const auto optimize = [&](const auto&... arguments) {
      const std::shared_ptr<const mdp::Model> unowned(std::shared_ptr<void>(), &model.block);
      return (is_needed ? vi::Solver(comm, unowned) : vi::Solver(comm, std::move(model.block)))
          .solve(arguments...);
    };
    vi::Solution solution =
        analysis::solve(comm, {model.block, model.block.payoff, model.instance.uniform_rate},
                        optimize, request, hooks, start);
    monitor.flush();
    return solution;
  }

  // Values that fall short of the tolerance are written too, with their true bound.
  std::optional<std::vector<std::string>> write(Comm& comm, Context& context,
                                                const problem::Instance& instance,
                                                const vi::Problem& problem,
                                                const vi::Solution& solution) const {
    const vi::Table& table = solution.table;
    const std::int64_t horizon = problem.horizon;
    // The distribution can take long, and a signal during it must not cost the solution.
    if ((solution.stop != vi::Stop::converged || settings_.distribution) && table.stages > 0) {
      save(context, solution.iterations, table, problem);
    }
    if (table.stages < std::max<std::int64_t>(horizon, 1)) return std::nullopt;
    if (!settings_.writes_solution()) return std::vector<std::string>();
    return write_solution(comm, context.options().out,
                          {instance.states, instance.actions, horizon, table.values, table.actions},
                          settings_.format);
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
                   {"dist vi-solve --model coin.prism --constants K=4 --properties coin.props",
                    "answer the properties of a model in the PRISM language"},
                   {"dist vi-solve maze.toml --ranks 1,2,4",
                    "run an experiment file at three rank counts"}},
      .make = [] { return std::make_unique<ViSolve>(); }};
}

}  // namespace dist::jobs
