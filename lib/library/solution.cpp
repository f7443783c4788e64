#include <cmath>

#include "base/machine.hpp"
#include "library/controllers.hpp"
#include "library/model.hpp"
#include "markov/check/controlled_criterion.hpp"
#include "parallel/collective/agree.hpp"

namespace dist {
namespace {

// From the first stage to the last, and over the ranks of `communicator`.
template <class T>
std::vector<T> by_stage(const Communicator& communicator, const std::vector<T>& table,
                        std::int64_t stages) {
  if (stages == 1 && communicator.size() == 1) return table;
  const std::size_t states = table.size() / stages;
  std::vector<T> all;
  for (std::int64_t stage = stages - 1; stage >= 0; --stage) {
    const std::vector<T> one =
        communicator.allgather(std::span(table).subspan(stage * states, states));
    all.insert(all.end(), one.begin(), one.end());
  }
  return all;
}

std::vector<std::int32_t> policy_over(const Communicator& communicator,
                                      const Internals::State<Solution>& state) {
  const markov::Table& table = state.solved.solution.table;
  const library::ActionNumbers& numbers = state.description->action_numbers;
  std::vector<std::int32_t> policy = by_stage(communicator, table.actions, table.stages);
  for (std::int32_t& action : policy) action = numbers.number_of(action);
  return policy;
}

// Spreads figures_of(q_values, stage), one for each row, over all states and actions.
template <class Figures>
std::vector<double> by_action(const Internals::State<Solution>& state, double if_unavailable,
                              const Figures& figures_of) {
  return library::Call().run([&] {
    library::Ranks ranks(state.description->communicator);
    const markov::Model& block = state.solved.model.block();
    const library::ActionNumbers& numbers = state.description->action_numbers;
    const std::int64_t actions = state.description->actions;
    const std::int64_t stages = state.solved.solution.table.stages;
    constexpr double bytes_worth_checking = 1e8;
    if (const double bytes = 16.0 * block.total_states * static_cast<double>(actions * stages);
        bytes > bytes_worth_checking) {
      agree(ranks.comm(), [&] { require_memory(bytes, "a table of all states and actions"); });
    }
    markov::QValues q_values = state.solved.q_values(ranks.comm());
    std::vector<double> table(stages * block.states() * actions, if_unavailable);
    auto line = table.begin();
    for (std::int64_t stage = stages - 1; stage >= 0; --stage) {
      const auto figures = figures_of(q_values, stage);
      for (Index own = 0; own < block.states(); ++own, line += actions) {
        for (const Index row : block.rows_of(own)) {
          if (block.action_of(row) == markov::no_action) {
            std::fill_n(line, actions, 0.0);
          } else {
            line[numbers.number_of(block.action_of(row))] = figures[row];
          }
        }
      }
    }
    return by_stage(state.description->communicator, table, stages);
  });
}

}  // namespace

std::optional<double> library::initial_value(Comm& comm, const problem::Solved& solved) {
  const std::optional<Index> initial =
      solved.request.initial ? solved.request.initial : solved.model.instance().initial;
  return initial ? std::optional(solved.value_at(comm, *initial)) : std::nullopt;
}

std::optional<double> Solution::value() const { return state_->value; }
double Solution::error_bound() const { return state_->solved.solution.error_bound; }
std::optional<double> Solution::gain() const {
  const bool is_average = state_->solved.request.problem.criterion == markov::Criterion::average;
  return is_average && state_->value ? state_->value : state_->solved.solution.gain;
}
std::int64_t Solution::iterations() const { return state_->solved.solution.iterations; }
std::int64_t Solution::stages() const { return state_->solved.request.problem.horizon; }
const std::vector<std::string>& Solution::warnings() const { return state_->warnings; }
std::int64_t Solution::first_state() const { return state_->solved.model.block().first_state; }

std::vector<double> Solution::values() const {
  const markov::Table& table = state_->solved.solution.table;
  return by_stage(state_->description->communicator, table.values, table.stages);
}

std::vector<double> Solution::gains() const {
  return by_stage(state_->description->communicator, state_->solved.solution.table.gains, 1);
}

std::vector<std::int32_t> Solution::policy() const {
  return policy_over(state_->description->communicator, *state_);
}

std::vector<double> Solution::block_values() const {
  return by_stage({}, state_->solved.solution.table.values, state_->solved.solution.table.stages);
}

std::vector<std::int32_t> Solution::block_policy() const { return policy_over({}, *state_); }

std::vector<double> Solution::q_values() const {
  if (state_->solved.request.goal) throw BadInput("the reach criterion has no Q-values");
  const bool minimizes = state_->solved.request.problem.objective == markov::Sense::minimize;
  return by_action(*state_, minimizes ? INFINITY : -INFINITY,
                   [](markov::QValues& q, std::int64_t stage) { return q.at_stage(stage); });
}

std::vector<double> Solution::choice_probabilities() const {
  return by_action(*state_, 0, [](markov::QValues& q, std::int64_t stage) {
    q.at_stage(stage);
    return q.choice_probabilities();
  });
}

Controller Solution::reached() const {
  return library::Call().run([&] {
    library::Ranks ranks(state_->description->communicator);
    Comm& comm = ranks.comm();
    const problem::Solved& solved = state_->solved;
    markov::Request request = solved.request;
    if (!request.initial) request.initial = solved.model.instance().initial;
    solved.require_plain_policy();
    problem::require_start_for_reached(request);
    const markov::Model& block = solved.model.block();
    std::optional<markov::Model> listed;
    if (block.implicit)
      listed = agree(comm, [&] { return listed_rows(block.total_states, *block.implicit); });
    markov::PolicyTable table =
        reached_lines(comm, listed ? *listed : block, request, solved.solution.table);
    table.lines = allgather_joined(comm, table.lines);
    table.sort();
    return library::controller_of(table, state_->description->action_numbers, block.total_states);
  });
}

std::vector<double> Solution::distribution(const StopCheck& should_stop) const {
  if (stages() > 0) throw BadInput("a finite horizon has no long run");
  library::Call call(should_stop);
  return call.run([&] {
    library::Ranks ranks(state_->description->communicator);
    markov::Distribution found =
        state_->solved.distribution(ranks.comm(), call.hooks<markov::Hooks>());
    if (found.stop == markov::Stop::interrupted) throw library::interruption();
    if (found.stop != markov::Stop::converged)
      throw NotConverged(problem::explain_shortfall(found));
    if (ranks.comm().size() == 1) return std::move(found.probabilities);
    return by_stage(state_->description->communicator, found.probabilities, 1);
  });
}

}  // namespace dist
