#include "markov/service/model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/machine.hpp"
#include "base/units.hpp"
#include "markov/input/model_file.hpp"
#include "markov/service/selection.hpp"
#include "markov/solve/solver.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::problem {
namespace {

// Collective. The model with only those of the offered rows whose payoff is finite.
Model narrowed(Comm& comm, const Dynamics& from, std::shared_ptr<const markov::Model> offered,
               std::span<const double> payoffs, const std::vector<bool>& terminal = {}) {
  const auto dynamics = std::make_shared<Dynamics>(from.instance);
  const formats::Names& states = from.instance->states.names;
  agree(comm, [&] {
    markov::Model block = select_rows(*offered, offered->block(), payoffs, terminal);
    const auto empty = std::ranges::adjacent_find(block.first_row);
    if (empty != block.first_row.end()) {
      const Index state = block.first_state + static_cast<Index>(empty - block.first_row.begin());
      throw no_action_error(states.shown(state));
    }
    dynamics->block = std::make_shared<markov::Model>(std::move(block));
  });
  dynamics->offered = std::move(offered);
  dynamics->transitions = allreduce(comm, dynamics->block->nominal_transitions(), Sum{});
  return {dynamics};
}

// Whether the finite payoffs are those of just the rows that the block has.
bool fit_block(const Dynamics& dynamics, std::span<const double> payoffs) {
  const markov::Model& offered = *dynamics.offered;
  const markov::Model& block = *dynamics.block;
  Index kept = 0;
  for (Index state = 0; state < offered.states(); ++state) {
    for (const Index row : offered.rows_of(state)) {
      if (!std::isfinite(payoffs[row])) continue;
      if (kept == block.rows() || block.action[kept] != offered.action[row]) return false;
      ++kept;
    }
    if (kept != block.first_row[state + 1]) return false;
  }
  return true;
}

}  // namespace

Model load_model(Comm& comm, const Settings& settings, std::uint64_t seed,
                 const markov::Hooks& hooks, const decltype(formats::ModelRequest::admit)& admit) {
  const auto phase = comm.phase(Profile::Phase::read);
  const auto pause = [&] { throw_if_stop(hooks.poll()); };
  const auto check_size = [&](const markov::ModelSize& whole, double reading_bytes) {
    pause();  // a long table comes here again and again
    admit ? admit(whole, reading_bytes) : require_fit(comm, settings, whole, reading_bytes);
  };
  if (!settings.generator) {
    return take_model(
        comm, formats::read_model(comm, {.path = settings.path,
                                         .terminal = settings.terminal,
                                         .normalize = settings.normalize,
                                         .admit = check_size,
                                         .poll = hooks.poll,
                                         .layout = settings.layout,
                                         .columns = settings.columns,
                                         .needs_payoffs = settings.criterion != Criterion::reach &&
                                                          !settings.asks_properties(),
                                         .goal = settings.goal,
                                         .for_properties = settings.asks_properties(),
                                         .constants = settings.constants,
                                         .rewards = settings.rewards,
                                         .on_progress = hooks.on_progress}));
  }
  const markov::Recipe recipe{*settings.generator, *settings.states, seed};
  markov::Model block = agree(comm, [&] {
    check_size(markov::estimate_size(recipe), 0);
    markov::check_index_limits("", markov::estimate_size(recipe), comm.size());
    return markov::generate(recipe, comm.rank(), comm.size(), pause);
  });
  return take_model(comm, {std::move(block)});
}

Model take_model(Comm& comm, formats::NamedModel model) {
  const markov::Model& block = model.block;
  const auto total = [&](std::int64_t mine) { return allreduce(comm, mine, Sum{}); };
  Instance instance{
      .natural = model.objective,
      .size = {block.total_states, total(block.rows()), total(block.nominal_transitions())},
      .uniform_rate = model.uniform_rate,
      .states = {block.block(), block.total_states, std::move(model.states)},
      .actions = std::move(model.actions),
      .reading = std::move(model.reading),
      .warnings = std::move(model.warnings),
      .is_goal = std::move(model.is_goal),
      .initial = model.initial,
      .ended = std::move(model.ended),
      .has_mean_payoffs = total(model.has_mean_payoffs ? 1 : 0) > 0};
  const std::int64_t transitions = instance.size.transitions;
  const auto rows = std::make_shared<markov::Model>(std::move(model.block));
  return {std::make_shared<Dynamics>(std::make_shared<Instance>(std::move(instance)), transitions,
                                     rows, rows)};
}

Model with_block(Comm& comm, const Model& model, markov::Model block) {
  const std::int64_t transitions = allreduce(comm, block.nominal_transitions(), Sum{});
  const auto rows = std::make_shared<markov::Model>(std::move(block));
  return {std::make_shared<Dynamics>(model.dynamics->instance, transitions, rows, rows)};
}

Model fit_for(Comm& comm, const Model& model, const markov::Request& request) {
  // Over a long horizon, an order of the states from a goal can save most of the work. It is worth
  // rows that take about as much memory as the solver's own arrays.
  constexpr double long_horizon = 0.995, cheap_bytes_a_state = 256;
  const markov::Model& block = model.block();
  if (!block.implicit) return model;
  const markov::Problem& problem = request.problem;
  const bool needs_graph = request.goal || (request.policy && request.policy->table) ||
                           problem.criterion == markov::Criterion::total ||
                           request.options.method == markov::Method::gauss_seidel;
  const bool is_slow = problem.discount > long_horizon && problem.temperature == 0 &&
                       problem.criterion != markov::Criterion::finite && !request.policy;
  if (!needs_graph && problem.objective == model.instance().natural &&
      !(is_slow && allreduce(comm, listed_bytes(*block.implicit), Sum{}) <=
                       cheap_bytes_a_state * block.total_states))
    return model;
  const std::scoped_lock lock(model.dynamics->mutex);
  std::shared_ptr<Dynamics>& listed = model.dynamics->listed;
  if (!listed) {
    listed =
        with_block(comm, model,
                   agree(comm, [&] { return listed_rows(block.total_states, *block.implicit); }))
            .dynamics;
  }
  return {listed};
}

Model with_payoffs(Comm& comm, const Model& model, Buffer<double> payoffs) {
  if (allreduce(comm, int{fit_block(*model.dynamics, payoffs)}, Min{}) == 0) {
    // The old solver cannot serve the new rows, and its copy of the payoffs would add to the peak.
    if (const std::scoped_lock lock(model.dynamics->mutex); model.dynamics->idle_solver)
      model.dynamics->idle_solver.reset();
    return narrowed(comm, *model.dynamics, model.dynamics->offered, payoffs);
  }
  if (std::ssize(payoffs) > model.block().rows()) {
    const auto dropped =
        std::ranges::remove_if(payoffs, [](double x) { return !std::isfinite(x); });
    payoffs.resize(payoffs.size() - dropped.size());
  }
  return {model.dynamics, std::make_shared<Buffer<double>>(std::move(payoffs))};
}

Model without_unavailable_rows(Comm& comm, const Model& model) {
  const int has_all =
      std::ranges::all_of(model.payoffs(), [](double x) { return std::isfinite(x); });
  if (allreduce(comm, has_all, Min{}) == 1) return model;
  return narrowed(comm, *model.dynamics, model.dynamics->block, model.payoffs());
}

Model with_terminal_states(Comm& comm, const Model& model, const std::vector<std::string>& labels) {
  if (labels.empty()) return model;
  const formats::StateBlock& states = model.instance().states;
  return narrowed(comm, *model.dynamics, model.dynamics->block, model.payoffs(),
                  find_states(comm, "", "terminal", labels, states.names, states.range));
}

double memory_for_a_rank(const Settings& settings, const markov::ModelSize& whole,
                         double reading_bytes, int ranks) {
  const auto share = [&](std::int64_t items) { return block_of(items, 0, ranks).size(); };
  const std::int64_t solving =
      markov::memory_needed({share(whole.states), share(whole.rows), share(whole.transitions)},
                            whole.states, settings.problem(markov::Sense::minimize));
  return std::max(static_cast<double>(solving), reading_bytes / ranks);
}

void require_fit(const Comm& comm, const Settings& settings, const markov::ModelSize& whole,
                 double reading_bytes) {
  const std::string stages =
      settings.horizon ? fmt::format(", over {} stages,", format_count(*settings.horizon)) : "";
  // A model that is already in memory is admitted by its states alone.
  const std::string counts =
      whole.transitions == 0 ? format_count(whole.states) + " states" : counts_of(whole);
  require_memory(memory_for_a_rank(settings, whole, reading_bytes, comm.size()),
                 fmt::format("a model of {}{}", counts, stages), comm.ranks_on_my_node());
}

InputError no_action_error(std::string_view state) {
  return {"", fmt::format("state {} has no action", state),
          "give one a finite payoff, or list it in model.terminal if the process ends there"};
}

std::string counts_of(const markov::ModelSize& size) {
  return fmt::format("{} states and {} transitions", format_count(size.states),
                     format_count(size.transitions));
}

}  // namespace dist::problem
