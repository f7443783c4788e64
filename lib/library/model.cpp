#include "library/model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/strings.hpp"
#include "library/selection.hpp"
#include "parallel/collective/collective.hpp"

namespace dist {
namespace library {
namespace {

using mdp::Index;
using ModelState = Internals::State<Model>;

// Collective. The model with only those of the offered rows whose payoff is finite.
Model narrowed(Comm& comm, const Dynamics& from, std::shared_ptr<const mdp::Model> offered,
               std::span<const double> payoffs, const std::vector<bool>& terminal = {}) {
  const auto dynamics =
      std::shared_ptr<Dynamics>(new Dynamics{from.communicator, from.description});
  const formats::Names& states = from.description->instance.states.names;
  agree(comm, [&] {
    mdp::Model block = select_rows(*offered, offered->block(), payoffs, terminal);
    const auto empty = std::ranges::adjacent_find(block.first_row);
    if (empty != block.first_row.end()) {
      const Index state = block.first_state + static_cast<Index>(empty - block.first_row.begin());
      throw InputError(
          "", fmt::format("state {} has no action", states.shown(state)),
          "give one a finite payoff, or list it in model.terminal if the process ends there");
    }
    dynamics->block = std::make_shared<mdp::Model>(std::move(block));
  });
  dynamics->offered = std::move(offered);
  dynamics->transitions = allreduce(comm, dynamics->block->nominal_transitions(), Sum{});
  return Internals::make<Model>(std::make_shared<ModelState>(dynamics));
}

// Asks for the payoff of each offered row.
Buffer<double> ask_payoffs(const Dynamics& dynamics,
                           const std::function<double(std::int64_t, std::int32_t)>& payoff_of) {
  const mdp::Model& offered = *dynamics.offered;
  const problem::Instance& instance = dynamics.description->instance;
  const ActionNumbers& numbers = dynamics.description->action_numbers;
  const bool costs = instance.natural == mdp::Objective::minimize;
  Buffer<double> payoffs(offered.rows());
  for (Index state = 0; state < offered.states(); ++state) {
    for (const Index row : offered.rows_of(state)) {
      const Index action = offered.action[row];
      const double payoff = payoffs[row] =
          action == mdp::no_action
              ? 0
              : payoff_of(offered.first_state + state, numbers.number_of(action));
      if (std::isfinite(payoff) || (costs ? payoff > 0 : payoff < 0)) continue;
      throw BadInput(fmt::format(
          "the {} for state {}, action {} is {}\n  fix: use a finite number, or {} for "
          "an unavailable action",
          costs ? "cost" : "reward", instance.states.names.shown(offered.first_state + state),
          instance.actions.shown(action), payoff, costs ? "inf" : "-inf"));
    }
  }
  return payoffs;
}

// Drops the payoffs that are not finite, if those leave just the rows that the block has.
bool fit_to_block(const Dynamics& dynamics, Buffer<double>& payoffs) {
  const mdp::Model& offered = *dynamics.offered;
  const mdp::Model& block = *dynamics.block;
  Index kept = 0;
  for (Index state = 0; state < offered.states(); ++state) {
    for (const Index row : offered.rows_of(state)) {
      if (!std::isfinite(payoffs[row])) continue;
      if (kept == block.rows() || block.action[kept] != offered.action[row]) return false;
      payoffs[kept++] = payoffs[row];
    }
    if (kept != block.first_row[state + 1]) return false;
  }
  payoffs.resize(kept);
  return true;
}

}  // namespace

Model publish(Comm& comm, const Communicator& communicator, problem::LoadedModel loaded,
              Description known) {
  known.instance = std::move(loaded.instance);
  known.warnings = shared_warnings(comm, known.instance.warnings);
  known.action_numbers = ActionNumbers(known.instance.actions);
  Index last = std::max(known.action_numbers.size(), known.instance.actions.list.size()) - 1;
  for (const Index action : loaded.block.action) last = std::max(last, action);
  known.actions = allreduce(comm, std::max(known.actions, std::int64_t{last} + 1), Max{});
  const std::int64_t transitions = known.instance.size.transitions;
  const auto block = std::make_shared<mdp::Model>(std::move(loaded.block));
  const auto dynamics = std::shared_ptr<Dynamics>(new Dynamics{
      communicator, std::make_shared<Description>(std::move(known)), transitions, block, block});
  return Internals::make<Model>(std::make_shared<ModelState>(dynamics));
}

Model without_unavailable_rows(Comm& comm, const Model& model) {
  const ModelState& state = *Internals::state(model);
  const int has_all =
      std::ranges::all_of(state.payoffs(), [](double x) { return std::isfinite(x); });
  if (allreduce(comm, has_all, Min{}) == 1) return model;
  return narrowed(comm, *state.dynamics, state.dynamics->block, state.payoffs());
}

Model with_terminal_states(Comm& comm, const Model& model, const std::vector<std::string>& labels) {
  const ModelState& state = *Internals::state(model);
  const formats::StateBlock& states = state.instance().states;
  return narrowed(comm, *state.dynamics, state.dynamics->block, state.payoffs(),
                  find_states(comm, "", "terminal", labels, states.names, states.range));
}

}  // namespace library

Model Model::with_payoff(const std::function<double(std::int64_t, std::int32_t)>& payoff) const {
  const library::Dynamics& dynamics = *state_->dynamics;
  library::Call call;
  return call.run([&] {
    library::Ranks ranks(dynamics.communicator);
    Buffer<double> payoffs;
    agree(ranks.comm(),
          [&] { call.call_back([&] { payoffs = library::ask_payoffs(dynamics, payoff); }); });
    Buffer<double> fitted = payoffs;
    if (allreduce(ranks.comm(), int{library::fit_to_block(dynamics, fitted)}, Min{}) == 0) {
      return library::narrowed(ranks.comm(), dynamics, dynamics.offered, payoffs);
    }
    return Model(std::make_shared<State>(State{state_->dynamics, std::move(fitted)}));
  });
}

std::int64_t Model::states() const { return state_->block().total_states; }
std::int64_t Model::actions() const { return state_->description().actions; }
std::int64_t Model::transitions() const { return state_->dynamics->transitions; }
const std::vector<std::string>& Model::warnings() const { return state_->description().warnings; }

std::vector<std::string> Model::state_labels() const {
  const formats::StateBlock& block = state_->instance().states;
  std::string lines;
  for (auto state = static_cast<mdp::Index>(block.range.begin); state < block.range.end; ++state) {
    lines.append(block.names[state]) += '\n';
  }
  const std::vector<char> all = state_->dynamics->communicator.allgather(std::span(lines));
  return split({all.data(), all.size() - 1}, '\n');
}

std::vector<std::string> Model::action_labels() const {
  std::vector<std::string> labels(actions());
  const bool are_numbers = state_->description().action_numbers.size() > 0;
  for (mdp::Index action = 0; action < actions(); ++action) {
    labels[action] = are_numbers ? std::to_string(action) : state_->instance().actions[action];
  }
  return labels;
}

}  // namespace dist
