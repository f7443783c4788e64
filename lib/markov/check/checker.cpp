#include "markov/check/checker.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/units.hpp"

namespace dist::markov {
namespace {

bool has_policy(const logic::Expr& property) {
  if (property.is_print()) return has_policy(*property.operands[0]);
  return property.op == logic::Op::query && !property.is_ctl();
}

// Collective. The rows become those that a run most likely starts with. They may say it all.
void keep_controller(const Block& graph, Controller controller, Answer& answer) {
  answer.controller.reset();
  if (!graph.group().any(!controller.moves.empty())) return;
  controller.sort();
  std::vector<double> chance(graph.states(), 0.0);
  bool says_more = controller.memory != Controller::Memory::none;
  for (const Controller::Move& move : controller.moves) {
    says_more = says_more || move.probability < 1;
    if (move.memory > 0 || move.probability <= chance[move.state]) continue;
    chance[move.state] = move.probability;
    answer.policy[move.state] = move.row;
  }
  if (graph.group().any(says_more)) answer.controller = std::move(controller);
}

}  // namespace

double representative(Bounds value) {
  const double middle = value.middle();
  if (!std::isfinite(middle)) return middle;
  for (int digits = 0; digits < 16; ++digits) {
    const double shorter = parse_real(fmt::format("{:.{}e}", middle, digits)).value_or(middle);
    if (std::abs(shorter - middle) <= value.width() / 8) return shorter;
  }
  return middle;
}

SolverContext context_for(const logic::LabelledModel& model, const Thresholds& thresholds,
                          std::int64_t max_sweeps) {
  const Block& graph = model.graph;
  if (!model.rates) return context_for(graph, thresholds, max_sweeps);
  model.for_states([&](Index state) {
    const auto require = [](double number, std::string_view what) {
      if (is_moderate(number)) return;
      throw InputError("", fmt::format("{} is {:.3g}", what, number),
                       "change the units, so that it lies from 1e-100 to 1e100");
    };
    for (const Index row : graph.rows_of(state)) {
      const double exit_rate = model.rates->exit[row];
      require(exit_rate, "the sum of the rates");
      double least = 1;
      for (const Index k : graph.transitions_of(row)) least = std::min(least, graph.probability[k]);
      require(exit_rate > 0 ? std::max(least * exit_rate, least_weight) : 0, "a rate");
      for (const auto& [structure, rewards] : model.rewards)
        require(rewards[row], "the reward in a unit of time");
    }
  });
  return context_for(graph, thresholds, max_sweeps, model.rates->roundings);
}

Answer check_property(Comm& comm, const logic::LabelledModel& model, const logic::Expr& property,
                      const Tolerance& tolerance, SolverContext& context, const Curves* curves) {
  const bool for_every_state = curves == nullptr;
  const Block& graph = model.graph;
  Answer answer;
  // How many times too far `value` may be from the exact one.
  const auto excess_of = [&](const logic::Expr& expr, Bounds bounds, double value) {
    if (bounds.width() == 0) return 0.0;
    if (expr.type != logic::Type::real || !std::isfinite(bounds.width())) return infinity;
    return 2 * std::max(bounds.high - value, value - bounds.low) /
           tolerance.widest(std::abs(value));
  };
  bool may_use_fractions = false;
  const auto attempt = [&] {
    if (for_every_state && has_policy(property)) {
      answer.policy.assign(graph.first_row.begin(), graph.first_row.end() - 1);
    }
    Formulas formulas(comm, model, context, may_use_fractions, curves);
    Controller controller;
    const bool has_choices =
        for_every_state && has_policy(property) && model.whole.rows > model.whole.states;
    const Formulas::Node& root =
        formulas.prepare(property, answer.policy, has_choices ? &controller : nullptr);
    Pair least{infinity, infinity}, most = -least;
    const auto visit = [&](Index state) {
      if (!model.initial[state]) return;
      const Bounds here = formulas.value(root, state);
      require_number(property, here);
      const Pair value = pair_of(here);
      least = lesser(least, value);
      most = greater(most, value);
    };
    for_every_state ? model.for_states(visit) : model.for_states(curves->initial_states(), visit);
    std::array ends{least[0], least[1], -most[0], -most[1]};
    allreduce(comm, std::span{ends}, Min{});
    answer.bounds = {ends[0], property.type == logic::Type::boolean ? ends[1] : -ends[3]};
    answer.value = representative(answer.bounds);
    double excess = excess_of(property, answer.bounds, *answer.value);
    if (excess > 1) answer.value.reset();
    answer.is_range = excess > 1 && ends[1] < -ends[2] && property.type != logic::Type::boolean;
    if (answer.is_range && !property.is_print() && !for_every_state) {
      throw AgreedError(InputError(
          property.at.text(),
          fmt::format("the initial states have different values, from about {:.6g} to {:.6g}",
                      ends[0], -ends[3]),
          R"(say which you want, as in filter(max, PROPERTY, "init"); or min, or avg)"));
    }
    if (answer.is_range) excess = 0;
    if (answer.value) answer.trace = find_trace(model, formulas, root, *answer.value != 0);
    const auto figure_of = [&](const logic::Expr& expr, Bounds here) {
      const double too_wide = excess_of(expr, here, here.middle());
      excess = std::max(excess, too_wide);
      return too_wide <= 1 ? here.middle() : std::nan("");
    };
    answer.printed = find_printed(model, formulas, root, figure_of);
    if (!for_every_state) return answer.printed.empty() ? excess : allreduce(comm, excess, Max{});
    answer.values.resize(graph.states());
    std::int64_t open_states = 0;
    model.for_states([&](Index state) {
      const Bounds here = formulas.value(root, state);
      require_number(property, here);
      answer.values[state] = figure_of(property, here);
      open_states += std::isnan(answer.values[state]) ? 1 : 0;
    });
    for (Controller::Move& move : controller.moves) {
      const bool is_start = move.memory == 0 && controller.memory == Controller::Memory::stage;
      move.value = exactly(is_start ? answer.values[move.state] : figure_of(property, move.value));
      open_states += std::isnan(move.value.low) && move.memory > 0 ? 1 : 0;
    }
    keep_controller(graph, std::move(controller), answer);
    answer.open_states = allreduce(comm, open_states, Sum{});
    return allreduce(comm, excess, Max{});
  };

  context.allows_absolute_bounds = !for_every_state;
  if (narrow_down(graph.group(), tolerance, context, attempt) || !suits_fractions(model))
    return answer;
  may_use_fractions = true;
  attempt();
  return answer;
}

}  // namespace dist::markov
