#include <fmt/core.h>

#include <algorithm>
#include <dist/solve.hpp>

#include "jobs/registry.hpp"
#include "jobs/tables.hpp"
#include "jobs/vi/dry_run.hpp"
#include "jobs/vi/extras.hpp"
#include "jobs/vi/outcome.hpp"
#include "jobs/vi/properties.hpp"
#include "jobs/vi/supervisor.hpp"
#include "library/command.hpp"
#include "library/keys.hpp"
#include "runner/launch/signals.hpp"

namespace dist::jobs {
namespace {

FileKeys file_keys_of(problem::Settings settings) {
  config::Schema schema;
  settings.declare(schema);
  return library::keys_in(schema, library::model_file_keys);
}

// The terminal states are among the file's keys.
SolveOptions solve_options_of(const problem::Settings& settings, SolveSupervisor& supervisor) {
  using problem::name_of;
  const vi::Options& solver = settings.solver;
  SolveOptions options{.criterion = name_of(settings.criterion),
                       .discount = settings.discount,
                       .discount_rate = settings.discount_rate,
                       .horizon = settings.horizon,
                       .temperature = settings.temperature,
                       .goal = settings.goal,
                       .method = name_of(solver.method),
                       .tolerance = solver.tolerance,
                       .absolute_tolerance = solver.absolute_tolerance,
                       .max_iterations = solver.max_iterations,
                       .comm_period = solver.comm_period,
                       .exchange = name_of(solver.exchange),
                       .init_file = settings.init,
                       .policy_file = settings.policy,
                       .supervisor = &supervisor};
  if (settings.objective) options.objective = name_of(*settings.objective);
  if (!settings.initial.empty()) options.initial = settings.initial;
  return options;
}

void record_model(Context& context, const Model& model) {
  const problem::Instance& instance = Internals::state(model)->instance();
  const mdp::Model& block = Internals::state(model)->block();
  if (instance.reading) record_reading(context, *instance.reading);
  for (const std::string& warning : instance.warnings) context.warn(warning);
  context.log(fmt::format("this rank holds {} states from state {} on, and {} transitions",
                          block.states(), block.first_state, block.nominal_transitions()));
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
    return library::as_command(comm, [&](const Communicator& ranks) {
      const Model model = load(ranks, context);
      record_model(context, model);
      ViSupervisor supervisor(comm, context, settings_);
      const Solution solution = solve(model, solve_options_of(settings_, supervisor));
      const library::Found& found = *Internals::state(solution);
      supervisor.end(found.solution);
      return write(comm, context, found);
    });
  }

 private:
  Model load(const Communicator& ranks, Context& context) const {
    if (settings_.generator) {
      return library::load(settings_, context.options().seed, ranks, launch::stop_requested);
    }
    return Model::read(
        settings_.path, file_keys_of(settings_), ranks, launch::stop_requested,
        [&](std::int64_t states) { show_exploration(context, ranks.size(), states); });
  }

  // Values that fall short of the tolerance are written too, with their true bound.
  Outcome write(Comm& comm, Context& context, const library::Found& found) const {
    const problem::Instance& instance = found.held().instance();
    const vi::Table& table = found.solution.table;
    const std::int64_t horizon = found.request.problem.horizon;
    if (table.stages < std::max<std::int64_t>(horizon, 1)) {
      return describe_solution(comm, instance, found.request, found.solution, std::nullopt);
    }
    std::vector<std::string> files;
    if (settings_.writes_solution()) {
      files =
          write_solution(comm, context.options().out,
                         {instance.states, instance.actions, horizon, table.values, table.actions},
                         settings_.format);
    }
    Outcome outcome = describe_solution(comm, instance, found.request, found.solution, files);
    write_extras(comm, context, settings_, found, outcome);
    return outcome;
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
