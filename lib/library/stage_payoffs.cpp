#include "library/stage_payoffs.hpp"

#include <fmt/core.h>

#include <cmath>

namespace dist::library {

StageTables::StageTables(std::shared_ptr<const Description> description, problem::Model model,
                         const markov::Problem& problem, StagePayoffs table_of)
    : description_(std::move(description)),
      model_(std::move(model)),
      worst_(problem.objective == markov::Sense::minimize ? infinity : -infinity),
      table_of_(std::move(table_of)),
      hashes_(problem.horizon) {}

std::vector<double> StageTables::rows_at(std::int64_t stage, Call& call) {
  const markov::Model& block = model_.block();
  const problem::Instance& instance = model_.instance();
  const std::int64_t actions = description_->actions;
  const auto refuse = [&](const std::string& cause, std::string_view remedy) {
    throw InputError("stage_payoffs", fmt::format("at stage {}, {}", stage, cause), remedy);
  };
  std::vector<double> table;
  call.call_back([&] { table = table_of_(stage); });
  if (std::ssize(table) != block.total_states * actions) {
    refuse(fmt::format("there are {} for {} states and {} actions", table.size(),
                       block.total_states, actions),
           "give one for each state and action");
  }

  const double unavailable = instance.natural == markov::Sense::minimize ? infinity : -infinity;
  std::vector<double> payoffs(block.rows(), 0.0);
  for (Index own = 0; own < block.states(); ++own) {
    const Index state = block.first_state + own;
    bool has_action = false;
    for (const Index row : block.rows_of(own)) {
      const Index action = block.action_of(row);
      payoffs[row] = worst_;
      if (!block.is_available(row)) continue;
      const double payoff =
          action == markov::no_action
              ? 0
              : table[state * actions + description_->action_numbers.number_of(action)];
      if (!std::isfinite(payoff) && payoff != unavailable) {
        refuse(fmt::format("that of state {}, action {} is {}", instance.states.names.shown(state),
                           instance.actions.shown(action), payoff),
               fmt::format("use a finite number, or {} for an unavailable action", unavailable));
      }
      has_action = has_action || payoff != unavailable;
      payoffs[row] = payoff == unavailable ? worst_ : payoff;
    }
    if (!has_action) {
      refuse(fmt::format("state {} has no action", instance.states.names.shown(state)),
             "give one a finite payoff");
    }
  }

  const std::size_t hash = std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(payoffs.data()), payoffs.size() * sizeof(double)});
  if (!hashes_[stage]) hashes_[stage] = hash;
  if (hashes_[stage] != hash) {
    refuse("they have changed since the solve",
           "leave them as they are while the solution is in use, or solve again");
  }
  return payoffs;
}

}  // namespace dist::library
