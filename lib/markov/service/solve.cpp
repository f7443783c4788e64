#include "markov/service/solve.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "markov/check/criterion.hpp"
#include "markov/service/memory.hpp"
#include "markov/service/selection.hpp"
#include "markov/solve/solver.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::problem {

// A solver with all that it has prepared for one model. A group of one may end with its call.
struct PreparedSolver {
  PreparedSolver(Comm& comm, std::shared_ptr<const markov::Model> block)
      : solver(comm.size() == 1 ? alone.emplace(solo_comm()) : comm, std::move(block)) {}

  std::optional<Comm> alone;
  markov::Solver solver;
};

namespace {

using Slices = std::vector<std::shared_ptr<const markov::Model>>;

Slices slices_of(Dynamics& dynamics, int ranks) {
  const std::scoped_lock lock(dynamics.mutex);
  if (std::ssize(dynamics.slices) != ranks) {
    const markov::Model& whole = *dynamics.block;
    dynamics.slices.clear();
    dynamics.slices = run_ranks(ranks, [&](Comm& comm) {
      const Range states = block_of(whole.states(), comm.rank(), ranks);
      return std::make_shared<const markov::Model>(select_rows(whole, states, whole.payoff));
    });
  }
  return dynamics.slices;
}

// A slice's part of each stage of all states.
template <class T>
std::vector<T> slice_part(const std::vector<T>& all, const markov::Model& slice) {
  std::vector<T> part;
  for (auto stage = all.begin(); stage != all.end(); stage += slice.total_states) {
    std::copy_n(stage + slice.first_state, slice.states(), std::back_inserter(part));
  }
  return part;
}

markov::Table joined_table(const std::vector<markov::Solution>& parts, const Slices& slices) {
  markov::Table whole{.stages = parts[0].table.stages};
  for (std::int64_t stage = 0; stage < whole.stages; ++stage) {
    for (std::size_t rank = 0; rank < parts.size(); ++rank) {
      const std::int64_t states = slices[rank]->states();
      const markov::Table& part = parts[rank].table;
      std::copy_n(part.values.begin() + stage * states, states, std::back_inserter(whole.values));
      std::copy_n(part.actions.begin() + stage * states, states, std::back_inserter(whole.actions));
    }
  }
  for (const markov::Solution& part : parts)
    std::ranges::copy(part.table.gains, std::back_inserter(whole.gains));
  return whole;
}

markov::Solution on_own_ranks(Comm& comm, const Model& model, const markov::Request& request,
                              const markov::Hooks& hooks, markov::Snapshot start, Keep keep) {
  Dynamics& dynamics = *model.dynamics;
  std::shared_ptr<PreparedSolver> prepared;
  const auto optimize = [&](const auto&... arguments) {
    if (keep == Keep::nothing && !model.own_payoffs && !markov::rereads_model(request)) {
      return markov::Solver(comm, std::move(*dynamics.block)).solve(arguments...);
    }
    if (const std::scoped_lock lock(dynamics.mutex); !prepared) {
      prepared = std::move(dynamics.idle_solver);
    }
    const bool has_other_payoffs = prepared || model.own_payoffs;
    if (!prepared) prepared = std::make_shared<PreparedSolver>(comm, dynamics.block);
    if (has_other_payoffs) prepared->solver.set_payoffs(model.payoffs());
    markov::Solution solution = prepared->solver.solve(arguments...);
    if (keep != Keep::solver) prepared.reset();
    return solution;
  };
  markov::Solution solution =
      markov::solve_criterion(comm, model.subject(), optimize, request, hooks, std::move(start));
  const std::scoped_lock lock(dynamics.mutex);
  if (prepared) dynamics.idle_solver = std::move(prepared);
  return solution;
}

markov::Solution on_threads(int ranks, const Model& model, const markov::Request& request,
                            const markov::Hooks& hooks, const markov::Snapshot& start) {
  const Slices slices = slices_of(*model.dynamics, ranks);
  // The threads are all at one stage, and the first to need its payoffs asks for them.
  std::mutex mutex;
  std::int64_t asked_stage = -1;
  std::vector<double> asked;
  const auto payoffs_at = [&](std::int64_t stage, const markov::Model& slice) {
    const std::scoped_lock lock(mutex);
    if (stage != asked_stage) asked = request.stage_payoffs(stage);
    asked_stage = stage;
    const auto first = asked.begin() + model.block().first_row[slice.first_state];
    return std::vector(first, first + slice.rows());
  };
  std::vector<markov::Solution> parts = run_ranks(ranks, [&](Comm& comm) {
    comm.on_warning([](std::string_view) {});  // only when out of memory anyway
    const markov::Model& slice = *slices[comm.rank()];
    const std::span<const double> payoffs =
        slice.implicit
            ? model.payoffs()
            : model.payoffs().subspan(model.block().first_row[slice.first_state], slice.rows());
    const auto optimize = [&](const auto&... arguments) {
      markov::Solver solver(comm, slices[comm.rank()]);
      solver.set_payoffs(payoffs);
      return solver.solve(arguments...);
    };
    markov::Request part = request;
    if (part.goal) part.goal = slice_part(*part.goal, slice);
    if (part.terminal_values) part.terminal_values = slice_part(*part.terminal_values, slice);
    if (part.stage_payoffs)
      part.stage_payoffs = [&](std::int64_t stage) { return payoffs_at(stage, slice); };
    if (part.policy && !part.policy->table)
      part.policy->actions = slice_part(part.policy->actions, slice);
    return markov::solve_criterion(
        comm, {slice, payoffs, model.instance().uniform_rate}, optimize, part,
        comm.rank() == 0 ? hooks : markov::Hooks{},
        {.table = {start.table.stages, slice_part(start.table.values, slice)}});
  });
  parts[0].table = joined_table(parts, slices);
  return std::move(parts[0]);
}

// Collective. A process that has ended earns nothing more, and so no terminal value.
void settle_terminal_values(Comm& comm, const markov::Model& block, markov::Request& request) {
  double magnitude = 0;
  for (Index state = 0; state < block.states(); ++state) {
    double& value = (*request.terminal_values)[state];
    if (block.action_of(block.first_row[state]) == markov::no_action) value = 0;
    magnitude = std::max(magnitude, std::abs(value));
  }
  request.problem.terminal_magnitude = allreduce(comm, magnitude, Max{});
}

}  // namespace

markov::Snapshot read_start(Comm& comm, const Settings& settings, const Instance& instance,
                            std::vector<std::string>& warnings) {
  if (settings.init.empty()) return {};
  formats::EarlierValues earlier = read_values(comm, settings.init, instance.states);
  if (earlier.missing > 0) {
    warnings.push_back(fmt::format("{} lacks {} of the states; they start from 0", settings.init,
                                   format_count(earlier.missing)));
  }
  return {.table = {1, std::move(earlier.values)}};
}

Solved solve(Comm& comm, Model model, markov::Request request, const markov::Hooks& hooks,
             markov::Snapshot start, Keep keep, int threads) {
  if (request.terminal_values) settle_terminal_values(comm, model.block(), request);
  markov::Solution solution;
  within_memory(comm, model.block().total_states, [&] {
    solution = threads > 1 ? on_threads(threads, model, request, hooks, start)
                           : on_own_ranks(comm, model, request, hooks, std::move(start), keep);
  });
  return {std::move(model), std::move(request), std::move(solution)};
}

}  // namespace dist::problem
