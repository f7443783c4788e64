#include "markov/service/request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "markov/check/criterion.hpp"
#include "markov/input/policy.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::problem {
namespace {

using markov::Stop;

std::string message(const std::string& cause, std::string_view remedy) {
  return Error(ExitStatus::not_converged, "", cause, remedy).what();
}

// Collective.
std::string state_name(Comm& comm, const formats::StateBlock& states, Index state) {
  return allgather_joined(comm, states.range.contains(state) ? states.names.shown(state) : "");
}

}  // namespace

markov::GivenPolicy given_policy(Comm& comm, const Settings& settings, const Instance& instance) {
  using Memory = markov::Controller::Memory;
  const std::string source = settings.policy_lines ? "policy" : settings.policy;
  markov::PolicyTable table =
      settings.policy_lines
          ? settings.policy_lines(comm, instance.states, instance.actions)
          : read_policy(comm, source, instance.states, instance.actions,
                        {settings.horizon, !settings.goal.empty() || !settings.terminal.empty()});
  const std::int64_t stages = table.stages(comm);
  markov::GivenPolicy policy = given_policy(instance, {}, 1, source);
  const bool is_plain = !table.is_randomised(comm) && table.memory != Memory::general;
  if (is_plain && (stages == 1 || stages == settings.horizon)) {
    policy.stages = stages;
    policy.actions = actions_of(table, stages, instance.states.range);
    return policy;
  }
  if (table.memory == Memory::stage && settings.horizon && stages != settings.horizon) {
    throw AgreedError(
        InputError(source, fmt::format("the policy has {} stages", stages),
                   "give it one stage, or as many as the horizon of the finite criterion"));
  }
  // The uniformised chain has steps that are no jumps, and would change the memory or draw again.
  if (instance.uniform_rate > 0) {
    throw AgreedError(InputError(source,
                                 "with rates, a criterion takes no policy with memory or chances",
                                 "give each state one action; a property takes memory too"));
  }
  policy.table = std::move(table);
  return policy;
}

void require_start_for_reached(const markov::Request& request) {
  if (!request.initial) {
    throw AgreedError(InputError("output.reached", "the model has no single initial state",
                                 "name one with model.initial"));
  }
  if (request.problem.temperature > 0) {
    throw AgreedError(InputError(
        "output.reached", "under logit shocks, the policy takes every action", "ask without it"));
  }
}

markov::Request request_for(Comm& comm, const Settings& settings, const Instance& instance) {
  markov::Request request{.problem = settings.problem(instance.natural),
                          .options = settings,
                          .discount_rate = settings.discount_rate.value_or(0),
                          .initial = instance.initial};
  if (!settings.initial.empty()) {
    request.initial = find_state(comm, instance.states, settings.initial, "model.initial");
  }
  if (settings.criterion == Criterion::reach) {
    const bool is_known = allreduce(comm, std::ssize(instance.is_goal), Sum{}) > 0;
    if (!is_known && instance.reading &&
        std::ranges::count(instance.reading->columns, "done",
                           &formats::TableReading::Column::role) > 0) {
      throw AgreedError(InputError("model.goal", "where episodes end depends on the goal",
                                   "give the goal when the table is read"));
    }
    request.goal = is_known ? instance.is_goal
                            : find_states(comm, settings.path, "goal", settings.goal,
                                          instance.states.names, instance.states.range);
  }
  if (settings.has_policy()) request.policy = given_policy(comm, settings, instance);
  if (settings.reached) require_start_for_reached(request);
  if (!settings.terminal_values.empty()) {
    formats::EarlierValues stored = read_values(comm, settings.terminal_values, instance.states);
    if (stored.missing > 0) {
      throw AgreedError(
          InputError(settings.terminal_values,
                     fmt::format("lacks {} of the states", format_count(stored.missing)),
                     "give each state a terminal value"));
    }
    request.terminal_values =
        finite_values(comm, instance, std::move(stored.values), settings.terminal_values);
  }
  agree(comm, [&] { markov::check_time(instance.uniform_rate, request); });
  return request;
}

std::vector<double> finite_values(Comm& comm, const Instance& instance, std::vector<double> values,
                                  const std::string& source) {
  agree(comm, [&] {
    const auto bad = std::ranges::find_if(values, [](double x) { return !std::isfinite(x); });
    if (bad == values.end()) return;
    const auto state = static_cast<Index>(instance.states.range.begin + (bad - values.begin()));
    throw InputError(
        source,
        fmt::format("the value of state {} is {}", instance.states.names.shown(state), *bad),
        "use finite numbers; to forbid a state, make the actions that lead there unavailable");
  });
  return values;
}

markov::GivenPolicy given_policy(const Instance& instance, std::vector<Index> actions,
                                 std::int64_t stages, const std::string& source) {
  const auto locate = [&instance, source](Index state, std::optional<Index> action) {
    const Index number = action.value_or(0);
    const bool has_label = 0 <= number && number < instance.actions.list.size();
    return markov::FaultSite{instance.states.names.shown(state),
                             has_label ? instance.actions.shown(number) : std::to_string(number),
                             source};
  };
  return {std::move(actions), stages, locate};
}

std::string describe(const markov::Request& request, markov::Sense natural) {
  const markov::Problem& problem = request.problem;
  const char* whose = request.policy                                 ? "the given policy's"
                      : problem.objective == markov::Sense::minimize ? "minimum"
                                                                     : "maximum";
  if (request.goal) return fmt::format("{} probability of reaching the goal", whose);
  const char* payoff = natural == markov::Sense::minimize ? "cost" : "reward";
  std::string text =
      problem.criterion == markov::Criterion::finite
          ? fmt::format("{} {} over {} stages", whose, payoff, format_count(problem.horizon))
          : fmt::format("{} {} {}", whose, name_of(problem.criterion), payoff);
  if (problem.discount != 1) text += fmt::format(" (discount {})", problem.discount);
  if (request.discount_rate > 0) text += fmt::format(" (discount rate {})", request.discount_rate);
  if (request.problem.temperature > 0)
    text += fmt::format(", logit at temperature {}", request.problem.temperature);
  return text;
}

std::string shown_bound(double bound) {
  std::string nearest = fmt::format("{:.1e}", bound);
  if (!(bound > 0) || parse_real(nearest).value_or(bound) >= bound) return nearest;
  return fmt::format("{:.1e}", bound + 0.05 * std::pow(10.0, std::floor(std::log10(bound))));
}

std::string explain_shortfall(Comm& comm, const Instance& instance,
                              const markov::Solution& solution, bool can_resume) {
  const std::string shortfall =
      std::isfinite(solution.error_bound)
          ? fmt::format("the error bound is {}, and {:.1e} was asked for",
                        shown_bound(solution.error_bound), solution.target)
          : "no error bound is proven yet";
  switch (solution.stop) {
    case Stop::converged:
    case Stop::interrupted: break;
    case Stop::iteration_cap:
      return message(fmt::format("stopped at the cap of {} iterations: {}",
                                 format_count(solution.iterations), shortfall),
                     can_resume ? "go on with --resume and a higher --max-iterations, or loosen "
                                  "--tolerance"
                                : "raise max_iterations or tolerance");
    case Stop::precision_limit:
      return message("float64 cannot prove the tolerance for this model: " + shortfall,
                     "loosen solver.tolerance, or set solver.absolute_tolerance above that bound");
    case Stop::unbounded:
      return message(
          fmt::format(
              "the total of state {} is unbounded or undefined: payoffs never stop from there, "
              "or a policy can gain on a cycle or swing on it for ever",
              state_name(comm, instance.states, solution.witness)),
          R"(check that it can reach a goal in model.terminal, and the signs of the payoffs around )"
          R"(it; or use the "discounted" or "average" criterion)");
  }
  return {};
}

std::string explain_shortfall(const markov::Distribution& distribution) {
  if (distribution.stop != Stop::precision_limit) return {};
  return message(
      fmt::format("the long-run distribution did not settle from two starts (residual {:.1e}): the "
                  "chain passes between some of its parts too rarely for its size",
                  distribution.residual),
      "try a smaller model, or make the rarest moves between those parts likelier");
}

}  // namespace dist::problem
