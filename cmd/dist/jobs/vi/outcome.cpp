#include "jobs/vi/outcome.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "jobs/vi/extras.hpp"
#include "markov/check/controlled_criterion.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::jobs {
namespace {

using markov::Stop;

constexpr std::int64_t most_states_listed = 10;

bool is_average(const markov::Request& request) {
  return request.problem.criterion == markov::Criterion::average;
}

// Collective.
Interval range_of(Comm& comm, std::span<const double> values) {
  Interval range;
  for (const double value : values) {
    if (!std::isnan(value)) range.include(value);
  }
  return {allreduce(comm, range.low, Min{}), allreduce(comm, range.high, Max{})};
}

// Collective. The first stage, which the table holds last: every state, or else the range.
std::string list_values(Comm& comm, const problem::Instance& instance,
                        const markov::Request& request, const markov::Table& table,
                        bool with_gains) {
  const formats::StateBlock& states = instance.states;
  const std::span<const double> values = std::span(table.values).last(states.range.size());
  const bool staged = request.problem.horizon > 0;
  const char* noun = is_average(request) ? "bias" : "value";

  if (states.total_states > most_states_listed) {
    const auto [low, high] = range_of(comm, values);
    return fmt::format("{:9}from {:.7g} to {:.7g}{}\n", noun, low + 0.0, high + 0.0,
                       staged ? " at stage 0" : "");
  }

  const std::span<const Index> actions = std::span(table.actions).last(values.size());
  std::string rows;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (std::isnan(values[i])) continue;  // the given policy does not cover it
    rows += fmt::format("  {:16}{} {:14.7g}  {}\n", states.names[states.range.begin + i],
                        with_gains ? fmt::format(" {:14.7g}", table.gains[i] + 0.0) : "",
                        values[i] + 0.0,
                        actions[i] == markov::no_action ? (request.policy ? "" : "(terminal)")
                                                        : instance.actions[actions[i]]);
  }
  return fmt::format("\n  {:16}{} {:>14}  action{}\n{}\n", "state",
                     with_gains ? fmt::format(" {:>14}", "gain") : "", noun,
                     staged ? " at stage 0" : "", allgather_joined(comm, rows));
}

// Collective.
std::string answer_text(Comm& comm, const problem::Instance& instance,
                        const markov::Request& request, const markov::Solution& solution,
                        const std::vector<std::string>& files,
                        std::optional<double> initial_value) {
  std::string text =
      fmt::format("model    {} states, {} transitions\ngoal     {}\nmethod   {}, {}\n",
                  format_count(instance.size.states), format_count(instance.size.transitions),
                  problem::describe(request, instance.natural), problem::name_of(solution.method),
                  counted(solution.iterations, "iteration"));
  const Interval gains = range_of(comm, solution.table.gains);
  const bool has_several_gains = gains.width() > 0;
  const char* unit = instance.uniform_rate > 0 ? "unit of time" : "step";
  if (has_several_gains) {
    text += fmt::format("gains    from {:.9g} to {:.9g} a {}\n", gains.low + 0.0, gains.high + 0.0,
                        unit);
  }
  if (solution.gain) {
    text += fmt::format("gain     {:.9g} a {}{}\n", *solution.gain + 0.0, unit,
                        has_several_gains ? " from the initial state" : "");
  } else if (initial_value) {
    text += fmt::format("initial  {:.9g}\n", *initial_value + 0.0);
  }
  text += list_values(comm, instance, request, solution.table, has_several_gains);
  text += std::isfinite(solution.error_bound)
              ? fmt::format("error    at most {} in {} (proven)\n",
                            problem::shown_bound(solution.error_bound),
                            has_several_gains ? "any gain"
                            : solution.gain   ? "the gain"
                                              : "any value")
              : "error    unknown: no bound is proven yet\n";
  return text + fmt::format("written  {}\n", files.empty() ? "no solution" : joined(files, ", "));
}

}  // namespace

Outcome write_outcome(Comm& comm, Context& context, const problem::Settings& settings,
                      const problem::Solved& solved) {
  const auto& [model, request, solution] = solved;
  const problem::Instance& instance = model.instance();
  const markov::Table& table = solution.table;
  const std::int64_t horizon = request.problem.horizon;
  const bool has_values = table.stages >= std::max<std::int64_t>(horizon, 1);
  const auto gains = is_average(request) ? std::optional(std::span(table.gains)) : std::nullopt;
  std::vector<std::string> files;
  if (has_values && settings.reached) {
    solved.require_plain_policy();
    files =
        write_policy(comm, context.options().out, instance.states, instance.actions,
                     reached_lines(comm, model.block(), request, table), settings.format, gains);
  } else if (has_values && settings.writes_solution()) {
    files = write_solution(
        comm, context.options().out,
        {instance.states, instance.actions, horizon, table.values, table.actions, gains},
        settings.format);
  }

  Outcome outcome;
  if (solution.stop != Stop::converged) {
    outcome.status =
        solution.stop == Stop::interrupted ? ExitStatus::interrupted : ExitStatus::not_converged;
  }
  outcome.result = record::Value::object({{"states", instance.size.states},
                                          {"transitions", instance.size.transitions},
                                          {"method", problem::name_of(solution.method)},
                                          {"iterations", solution.iterations},
                                          {"exchanges", solution.exchanges},
                                          {"error_bound", solution.error_bound}});
  if (is_average(request) && has_values)
    outcome.result.set("gain", solution.gain ? record::Value(*solution.gain) : record::Value());
  std::optional<double> initial_value;
  if (request.initial && has_values) {
    initial_value = solved.value_at(comm, *request.initial);
    const double infinity = std::numeric_limits<double>::infinity();
    const Interval bounds = solution.initial_bounds.value_or(
        Interval{std::nextafter(*initial_value - solution.error_bound, -infinity),
                 std::nextafter(*initial_value + solution.error_bound, infinity)});
    // Bounds on a probability that are too wide say nothing of where it lies between them.
    if (solution.initial_bounds && solution.stop != Stop::converged) initial_value.reset();
    outcome.result.set("value", initial_value ? record::Value(*initial_value) : record::Value());
    outcome.result.set("lower", bounds.low).set("upper", bounds.high);
  }
  outcome.result.set("communication_seconds", solution.communication_seconds);
  outcome.reason = explain_shortfall(comm, instance, solution, /*can_resume=*/true);
  if (!has_values) return outcome;
  outcome.text = answer_text(comm, instance, request, solution, files, initial_value);
  write_extras(comm, context, settings, solved, outcome);
  return outcome;
}

}  // namespace dist::jobs
