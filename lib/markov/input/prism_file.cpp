#include "markov/input/prism_file.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "markov/logic/evaluate.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::formats {
namespace {

// Sorting and building hold the transitions about this many times more.
constexpr double memory_to_build = 3;

logic::ExprPtr any_of(prism::Model& model, const std::vector<std::string>& conditions,
                      const std::string& flag) {
  std::vector<logic::ExprPtr> operands;
  operands.reserve(conditions.size());
  for (const std::string& text : conditions) operands.push_back(model.condition(text, flag));
  return prism::typed(logic::Op::any, {}, std::move(operands));
}

// A criterion's bound is relative to the largest value, so it covers a least weight beside a
// larger.
void require_rewards_in_range(Comm& comm, std::span<const double> rewards,
                              const std::string& path) {
  std::array<double, 2> found{};  // the largest size, and 1 for a least weight
  for (const double reward : rewards) {
    found[0] = std::max(found[0], std::abs(reward));
    if (std::abs(reward) == markov::least_weight) found[1] = 1;
  }
  allreduce(comm, std::span{found}, Max{});
  if (found[1] == 0 || found[0] > 0x1p64 * markov::least_weight) return;
  throw AgreedError(
      InputError(path, "the rewards are too small for float64", "use a smaller unit"));
}

// Collective. Turns the embedded chain back into rates, and returns a uniform rate for them.
double restore_rates(markov::Subdomain& graph) {
  markov::Model& model = graph.model();
  double fastest = 0;
  for (Index row = 0; row < model.rows(); ++row) {
    fastest = std::max(fastest, model.rewards.back()[row]);
    for (const Index k : model.transitions_of(row))
      model.probability[k] *= model.rewards.back()[row];
  }
  model.rewards.pop_back();
  return markov::uniform_rate_above(graph.group().max(fastest));
}

}  // namespace

NamedModel read_prism(Comm& comm, const ModelRequest& request) {
  std::optional<prism::Model> model;
  std::optional<prism::Successors> successors;
  logic::ExprPtr goal;
  agree(comm, [&] {
    model.emplace(prism::read_source(request.path), std::nullopt, request.constants);
    goal = any_of(*model, request.goal, "--goal");
    prism::Successors::Options options{
        .allow_negative_rewards = true,
        .stop = prism::typed(logic::Op::any, {},
                             {goal, any_of(*model, request.terminal, "--terminal")}),
        .number_actions = true,
        .poll = request.poll};
    if (request.needs_payoffs)
      options.rewards = {model->reward_structure(request.rewards.empty() ? "1" : request.rewards)};
    successors.emplace(model->program(), std::move(options));
  });
  markov::Space space = markov::explore(
      comm, *successors,
      {.on_progress = request.on_progress, .poll = request.poll, .later_memory = memory_to_build});
  agree(comm, [&] { request.admit(space.whole, 0); });
  if (request.needs_payoffs)
    require_rewards_in_range(comm, space.graph.model().rewards[0], request.path);
  const markov::SortedStates sorted(comm, space);

  NamedModel named{.states = state_names(comm, model->program(), sorted),
                   .actions = action_names(comm, *successors),
                   .objective = markov::Sense::maximize};
  if (const auto warning = deadlock_warning(comm, *successors)) named.warnings.push_back(*warning);
  named.initial = sorted.only_initial(comm, space);
  agree(comm, [&] {
    for (std::size_t first = 0; !request.goal.empty() && first < sorted.states().size();
         first += space.words) {
      named.is_goal.push_back(logic::evaluate(*goal, &sorted.states()[first]) != 0);
    }
  });
  if (model->program().has_rates()) named.uniform_rate = restore_rates(space.graph);
  named.block = to_model(comm, std::move(space), sorted,
                         {.objective = named.objective, .uniform_rate = named.uniform_rate});
  return named;
}

Names state_names(Comm& comm, const prism::Program& program, const markov::SortedStates& sorted) {
  Names names{.first = sorted.blocks().first(comm.rank())};
  for (const prism::Variable& variable : program.variables)
    names.variables.push_back(variable.name);
  names.value_of = [variables = program.variables, words = std::int64_t{program.words},
                    first = names.first,
                    states = std::make_shared<const std::vector<markov::Word>>(sorted.states())](
                       Index number, std::size_t variable) {
    return variables[variable].text_in(states->data() + (number - first) * words);
  };
  return names;
}

Names action_names(Comm& comm, const prism::Successors& successors) {
  Names names{.integers = false};
  const Index count = allreduce(comm, successors.actions(), Max{});
  for (Index action = 0; action < std::max(count, 1); ++action)
    names.list.push_back(successors.action_name(action));
  return names;
}

std::optional<std::string> deadlock_warning(Comm& comm, const prism::Successors& successors) {
  const std::int64_t count = allreduce(comm, successors.deadlocks().count, Sum{});
  if (count == 0) return std::nullopt;
  const std::vector<markov::Word> firsts = allgather_joined(comm, successors.deadlocks().first);
  const int words = successors.words();
  const std::int64_t least = markov::sorted_order(firsts, words)[0];
  return fmt::format(
      R"(no command can fire in {}, {}{}; {} stays put, and has the label "deadlock"{})",
      counted(count, "state"), count > 1 ? "such as " : "",
      successors.describe(&firsts[least * words]), count > 1 ? "each" : "it",
      successors.is_reduced()
          ? ". Equivalent states are merged; --reduce false counts and names the true ones"
          : "");
}

}  // namespace dist::formats
