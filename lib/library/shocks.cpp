#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "library/model.hpp"
#include "library/shock_factors.hpp"

namespace dist {
namespace {

std::int64_t states_after(std::span<const Shock> shock) {
  if (shock.empty()) throw InputError("shock", "it has no matrix", "");
  std::int64_t states = 1;
  for (const Shock& factor : shock) {
    if (factor.width < 1) throw InputError("shock", "a matrix has no columns", "");
    markov::check_index_limits("shock", {.states = factor.width}, 1);
    states *= factor.width;
    markov::check_index_limits("shock", {.states = states}, 1);
  }
  return states;
}

// Where the payoff makes an action unavailable, `after` may be anything.
markov::Menus menus_of(Range states, Index actions, const library::Table<std::int64_t>& after,
                       std::span<const Shock> shock, const library::Table<double>& payoffs,
                       const markov::BuildOptions& options) {
  constexpr std::int64_t rows_between_pauses = 1 << 16;
  markov::check_index_limits("", {.transitions = states.size() * actions}, 1);
  const library::ShockFactors factors(shock, options.normalize);
  const auto check_stray = [&](Index state, Index action, std::int64_t row) {
    const double payoff = payoffs(state, action);
    if (!library::is_payoff(payoff, options.objective)) {
      library::refuse_payoff(payoff, options.objective, std::to_string(state),
                             std::to_string(action));
    }
    if (!std::isfinite(payoff)) return;
    throw InputError("after",
                     fmt::format("state {}, action {} leads to row {} of shock, and the last is {}",
                                 state, action, row, factors.rows() - 1),
                     "number the rows from 0, or make the action unavailable by its payoff");
  };
  std::int64_t since_pause = 0;
  const auto numbers_of = [&](Index state, std::span<std::int64_t> numbers) {
    const std::span<const std::int64_t> line =
        after.line(state, numbers, [](Index) { return true; });
    if (line.data() != numbers.data()) std::ranges::copy(line, numbers.begin());
    for (Index action = 0; action < actions; ++action) {
      if (!factors.has_row(numbers[action])) check_stray(state, action, numbers[action]);
    }
    since_pause += actions;
    if (since_pause < rows_between_pauses) return;
    since_pause = 0;
    options.pause();
  };
  const auto to_rows = [&](std::span<std::int64_t> numbers) {
    for (std::int64_t& number : numbers) number = factors.number_of(number);
  };
  return {factors.product(), actions, states, options.terminal, {numbers_of, to_rows}};
}

Model model_of_shocks(std::int32_t actions, const library::Table<std::int64_t>& after,
                      std::span<const Shock> shock, const library::Table<double>& payoffs,
                      const ModelOptions& options, const Communicator& comm) {
  library::Call call(options.should_stop);
  return call.run([&] {
    library::Ranks ranks(comm);
    Comm& group = ranks.comm();
    const std::int64_t states = agree(group, [&] {
      if (actions < 1) throw InputError("", "a model needs a number of actions from 1", "");
      if (options.rates) throw InputError("shock", "it holds probabilities, and not rates", "");
      const std::int64_t count = states_after(shock);
      after.check("after", count);
      payoffs.check("payoffs", count);
      return count;
    });
    library::require_same(group, "the model's size", fmt::format("{} {}", states, actions));
    const Range range = block_of(states, group.rank(), group.size());
    formats::NamedModel model;
    markov::BuildOptions how = library::begin_model(group, options, range, model);
    how.pause = [&] { throw_if_stop(call.poll()); };
    agree(group, [&] {
      call.call_back([&] {
        try {
          model.block = library::with_costs(
              static_cast<Index>(states),
              std::make_shared<markov::Menus>(menus_of(range, actions, after, shock, payoffs, how)),
              model.objective, payoffs);
        } catch (const Error& error) {
          library::throw_public(error);
        }
      });
    });
    return library::publish(group, problem::take_model(group, std::move(model)),
                            {.communicator = comm, .actions = actions});
  });
}

}  // namespace

markov::Model library::with_costs(Index total_states, std::shared_ptr<const markov::Menus> menus,
                                  markov::Sense sense, const Table<double>& payoffs,
                                  const markov::MenuCosts* earlier) {
  const Range states = menus->range();
  std::vector<double> room(menus->actions()), by_state(states.size()), by_action(room.size());
  if (!payoffs.split(states.begin, by_state, by_action)) by_state.clear();
  const auto payoffs_of = [&](Index state) {
    return payoffs.line(state, room, [&](Index action) {
      return menus->distribution(static_cast<Index>(state - states.begin), action) !=
             markov::Menus::none;
    });
  };
  auto costs = std::make_shared<markov::MenuCosts>(
      *menus, sense, markov::MenuCosts::Source{payoffs_of, by_state, by_action, earlier});
  if (const auto& fault = costs->fault()) {
    const std::string state = std::to_string(fault->state);
    if (!fault->action) throw_public(problem::no_action_error(state));
    refuse_payoff(payoffs(fault->state, *fault->action), sense, state,
                  std::to_string(*fault->action));
  }
  return markov::implicit_model(total_states, {std::move(menus), std::move(costs)});
}

Model Model::from_shocks(std::int32_t actions, const After& after, std::span<const Shock> shock,
                         const PayoffOf& payoff, const ModelOptions& options,
                         const Communicator& comm) {
  return model_of_shocks(actions, {after, actions}, shock, {payoff, actions}, options, comm);
}

Model Model::from_shocks(std::int32_t actions, std::span<const Term<std::int64_t>> after,
                         std::span<const Shock> shock, std::span<const Term<double>> payoffs,
                         const ModelOptions& options, const Communicator& comm) {
  return model_of_shocks(actions, {after, actions}, shock, {payoffs, actions}, options, comm);
}

}  // namespace dist
