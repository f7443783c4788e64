#include "markov/service/instance.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/machine.hpp"
#include "base/units.hpp"
#include "markov/input/model_file.hpp"
#include "markov/solve/solve.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::problem {

LoadedModel load_model(Comm& comm, const Settings& settings, std::uint64_t seed, const Admit& admit,
                       const OnExploring& on_exploring, const std::function<void()>& pause) {
  if (!settings.generator) {
    return take_model(
        comm, formats::read_model(comm, {.path = settings.path,
                                         .terminal = settings.terminal,
                                         .normalize = settings.normalize,
                                         .admit = admit,
                                         .pause = pause,
                                         .layout = settings.layout,
                                         .columns = settings.columns,
                                         .needs_payoffs = settings.criterion != Criterion::reach,
                                         .goal = settings.goal,
                                         .constants = settings.constants,
                                         .rewards = settings.rewards,
                                         .on_exploring = on_exploring}));
  }
  const mdp::Recipe recipe{*settings.generator, *settings.states, seed};
  mdp::Model block = agree(comm, [&] {
    admit(mdp::estimate_size(recipe), 0);
    mdp::check_index_limits("", mdp::estimate_size(recipe), comm.size());
    return mdp::generate(recipe, comm.rank(), comm.size(), pause);
  });
  return take_model(comm, {std::move(block)});
}

LoadedModel take_model(Comm& comm, formats::NamedModel model) {
  const mdp::Model& block = model.block;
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
      .initial = model.initial};
  return {std::move(model.block), std::move(instance)};
}

double memory_for_a_rank(const Settings& settings, const mdp::ModelSize& whole,
                         double reading_bytes, int ranks) {
  const auto share = [&](std::int64_t items) { return block_of(items, 0, ranks).size(); };
  const std::int64_t solving =
      vi::memory_needed({share(whole.states), share(whole.rows), share(whole.transitions)},
                        whole.states, settings.problem(mdp::Objective::minimize));
  return std::max(static_cast<double>(solving), reading_bytes / ranks);
}

Admit admit_if_it_fits(const Comm& comm, const Settings& settings) {
  return [&](const mdp::ModelSize& whole, double reading_bytes) {
    const std::string stages =
        settings.horizon ? fmt::format(", over {} stages,", format_count(*settings.horizon)) : "";
    // A model that is already in memory is admitted by its states alone.
    const std::string counts =
        whole.transitions == 0 ? format_count(whole.states) + " states" : counts_of(whole);
    require_memory(memory_for_a_rank(settings, whole, reading_bytes, comm.size()),
                   fmt::format("a model of {}{}", counts, stages), comm.ranks_on_my_node());
  };
}

std::string counts_of(const mdp::ModelSize& size) {
  return fmt::format("{} states and {} transitions", format_count(size.states),
                     format_count(size.transitions));
}

}  // namespace dist::problem
