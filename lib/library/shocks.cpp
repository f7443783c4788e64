#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/machine.hpp"
#include "library/model.hpp"
#include "library/shock_product.hpp"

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

// Rows whose payoff makes them unavailable are built too, so that with_payoff() can revive them.
markov::Model offered_choices(Index total, Range states, Index actions, const Model::After& after,
                              std::span<const Shock> shock, const Model::PayoffOf& payoff_of,
                              const markov::BuildOptions& options) {
  // Smaller blocks are built in less time than it takes to ask for the free memory.
  constexpr std::int64_t rows_worth_checking = 1 << 22, rows_between_pauses = 1 << 16;
  const std::int64_t rows = states.size() * actions;
  markov::check_index_limits("", {.transitions = rows}, 1);
  if (rows > rows_worth_checking)
    require_memory(16.0 * static_cast<double>(rows), "this block of the model");
  library::ShockProduct product(shock, options.normalize, rows);
  markov::Model model{
      .total_states = total, .first_state = static_cast<Index>(states.begin), .is_validated = true};
  model.first_row.reserve(states.size() + 1);
  model.action.reserve(rows);
  model.payoff.reserve(rows);
  model.distribution.reserve(rows);
  const auto add_row = [&](Index action, double payoff, Index distribution) {
    model.action.push_back(action);
    model.payoff.push_back(payoff);
    model.distribution.push_back(distribution);
    if (model.rows() % rows_between_pauses == 0) options.pause();
  };
  const auto add_choice = [&](Index state, Index action) {
    const double payoff = payoff_of(state, action);
    const std::int64_t row = after(state, action);
    const bool is_row = 0 <= row && row < product.rows();
    const Index distribution =
        is_row ? product.distribution_in(model, row) : library::ShockProduct::empty_row;
    if (is_row && distribution == library::ShockProduct::empty_row) return;
    if (!library::is_payoff(payoff, options.objective)) {
      library::refuse_payoff(payoff, options.objective, std::to_string(state),
                             std::to_string(action));
    }
    if (is_row) {
      add_row(action, payoff, distribution);
    } else if (std::isfinite(payoff)) {
      throw InputError(
          "after",
          fmt::format("state {}, action {} leads to row {} of shock, and the last is {}", state,
                      action, row, product.rows() - 1),
          "number the rows from 0, or make the action unavailable by its payoff");
    }
  };

  for (Index state = model.first_state; state < states.end; ++state) {
    if (options.terminal[state - states.begin]) {
      add_row(markov::no_action, 0, static_cast<Index>(model.first_transition.size() - 1));
      model.add_transition(state, 1);
      model.end_row();
    } else {
      for (Index action = 0; action < actions; ++action) add_choice(state, action);
    }
    if (std::ssize(model.action) == model.first_row.back()) {
      throw InputError("", fmt::format("state {} has no action", state),
                       "give it one, or list it in model.terminal if the process ends there");
    }
    model.end_state();
  }
  return model;
}

}  // namespace

Model Model::from_shocks(std::int32_t actions, const After& after, std::span<const Shock> shock,
                         const PayoffOf& payoff, const ModelOptions& options,
                         const Communicator& comm) {
  library::Call call(options.should_stop);
  return call.run([&] {
    library::Ranks ranks(comm);
    Comm& group = ranks.comm();
    const std::int64_t states = agree(group, [&] {
      if (actions < 1) throw InputError("", "a model needs a number of actions from 1", "");
      if (options.rates) throw InputError("shock", "it holds probabilities, and not rates", "");
      return states_after(shock);
    });
    library::require_same(
        group, "the model's size and options",
        fmt::format("{} {} {} {} {}", states, actions, options.payoff == Payoff::cost,
                    options.normalize, options.terminal));
    const Range range = block_of(states, group.rank(), group.size());
    formats::NamedModel model{.objective = options.payoff == Payoff::cost
                                               ? markov::Sense::minimize
                                               : markov::Sense::maximize};
    markov::BuildOptions how = formats::build_options(
        group, {.terminal = options.terminal, .normalize = options.normalize}, model, range);
    how.pause = [&] { throw_if_stop(call.poll()); };
    agree(group, [&] {
      call.call_back([&] {
        try {
          model.block = offered_choices(static_cast<Index>(states), range, actions, after, shock,
                                        payoff, how);
        } catch (const Error& error) {
          library::throw_public(error);
        }
      });
    });
    const problem::Model offered = problem::take_model(group, std::move(model));
    problem::Model available = without_unavailable_rows(group, offered);
    // Of the offered rows, with_payoff() reads all but the payoffs.
    if (available.dynamics != offered.dynamics) offered.dynamics->block->payoff = Array<double>();
    return library::publish(group, std::move(available),
                            {.communicator = comm, .actions = actions});
  });
}

}  // namespace dist
