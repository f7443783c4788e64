#include "markov/check/queries.hpp"

#include <fmt/core.h>

#include "base/machine.hpp"
#include "markov/check/bounded.hpp"
#include "markov/check/curves.hpp"
#include "markov/check/operators.hpp"
#include "markov/logic/intervals.hpp"
#include "markov/logic/precise.hpp"
#include "markov/solve/long_run/long_run.hpp"
#include "markov/solve/solve_equations.hpp"
#include "markov/solve/transient/transient.hpp"
#include "markov/solve/types.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::markov {
namespace {

using logic::Query;

struct IntervalSolver {
  const logic::LabelledModel& model;
  const Question& question;
  SolverContext& context;
  Equations equations;
  Objective& objective = equations.objective;
  bool has_rates = model.rates.has_value();

  void set(Index state, Bounds value) { equations.values[state] = value; }
  void jump() { take_steps(equations, {}, 1, context); }

  void advance(std::span<const std::uint8_t> is_held, double length, bool is_last) {
    Curve* curve = is_last ? question.curve : nullptr;
    if (has_rates) {
      const TimedEquations timed{equations, *model.rates, is_held, model.variables, model.words};
      return curve != nullptr ? follow_in_time(timed, *curve, context)
                              : let_time_pass(timed, length, context);
    }
    if (curve == nullptr)
      return take_steps(equations, is_held, static_cast<std::int64_t>(length), context);
    const auto taken = static_cast<std::int64_t>(last_stage_of(question.query) - length);
    follow_in_steps(equations, is_held, taken, *curve, context);
  }

  void solve() {
    if (!has_rates || objective.is_probability) return solve_equations(equations, context);
    Equations by_jumps = equations;
    const std::vector<double> rewards = rewards_until_jump(equations, *model.rates);
    by_jumps.rewards = rewards;
    solve_equations(by_jumps, context);
  }
  void solve_long_run() { markov::solve_long_run({equations, model.rates}, context); }
};

void shift(std::span<Bounds> values, double by) {
  const logic::Expr sum{.op = logic::Op::add, .type = logic::Type::real};
  for (Bounds& value : by == 0 ? values.first(0) : values) value = apply(sum, value, exactly(by));
}

}  // namespace

Buffer<Bounds> answer(Comm& comm, const logic::LabelledModel& model, const Question& question,
                      SolverContext& context, std::span<Index> policy) {
  const Query& query = question.query;
  const Block& graph = model.graph;
  Buffer<Bounds> values(graph.slots.count);
  const std::span own = std::span{values}.first(graph.states());
  if (question.curve != nullptr) question.curve->values.clear();
  IntervalSolver solver{
      model,
      question,
      context,
      {.graph = graph,
       .values = values,
       .rewards = question.rewards,
       .uniform_reward = query.rewards == Query::one_a_step ? 1.0 : 0.0,
       .policy = policy,
       .has_short_rewards =
           query.rewards < 0 || (model.exact != nullptr && model.exact->has_short_rewards(query))}};
  // A reward for a unit of time has the roundings of the rates in it.
  if (model.rates) solver.equations.reward_rounding += context.rounding / 4;
  const Bounds threshold = query.relation ? Bounds{lower_bound_of(*query.threshold, nullptr),
                                                   upper_bound_of(*query.threshold, nullptr)}
                                          : exactly(-1);
  const bool is_qualitative =
      query.kind != Query::Kind::instant &&
      (threshold == exactly(0) || (threshold == exactly(1) && query.rewards == Query::no_rewards));
  solver.objective.graph_only = is_qualitative;

  std::vector<double> shares;
  if (query.kind == Query::Kind::long_run && query.rewards == Query::no_rewards) {
    for (const Index state : graph.all_states())
      shares.resize(graph.first_row[state + 1], question.right[state]);
    solver.equations.rewards = shares;
  }
  double least = 0;
  if (query.kind == Query::Kind::instant) {
    for (Index state = 0; state < graph.states(); ++state) {
      values[state] = solver.equations.reward_bounds(state);
      if (query.duration > 0) least = std::min(least, values[state].low);
    }
    solver.equations.rewards = {};
    solver.equations.uniform_reward = 0;
    // The steps take no negative value, so all rewards are raised meanwhile.
    least = allreduce(comm, least, Min{});
    shift(own, -least);
  }
  const logic::Expr sum{.op = logic::Op::add, .type = logic::Type::real};
  const logic::Expr relation{.op = query.relation.value_or(logic::Op::equal)};
  const auto result_of = [&](Bounds value) {
    if (least != 0) value = apply(sum, value, exactly(least));
    if (!query.relation) return value;
    if (is_qualitative) value = exactly(value.high == 0 ? 0 : value.low >= 1 ? 1 : 0.5);
    return apply(relation, value, threshold);
  };
  std::optional<Controller> stages;
  std::function<void()> on_stage;
  if (question.has_stages()) {
    agree(comm, [&] {
      constexpr double copies = 3;  // until they are written
      require_memory(copies * sizeof(Controller::Move) * stages_of(query) * graph.states(),
                     fmt::format("a policy of {} stages, for output.solution,", stages_of(query)),
                     context.ranks_on_node);
    });
    stages.emplace().moves.reserve(static_cast<std::size_t>(stages_of(query)) * graph.states());
    on_stage = [&] {
      stages->add_stage(policy, [&](Index state) { return result_of(values[state]); });
      graph.allow_stop();
    };
  }
  if (query.kind == Query::Kind::budgeted) {
    solve_reward_bounded(model, question, is_qualitative, result_of, context, own);
  } else {
    apply_operator(solver, query, question.left, question.right, on_stage);
  }
  if (stages) question.take_stages(std::move(*stages));
  values.resize(graph.states());
  const std::span<Bounds> results =
      question.curve != nullptr ? std::span{question.curve->values} : own;
  if (least != 0 || query.relation) std::ranges::transform(results, results.begin(), result_of);
  return values;
}

bool Question::has_stages() const { return controller != nullptr && stages_of(query) > 1; }

void Question::take_stages(Controller stages) const {
  stages.number_stages(static_cast<Index>(stages_of(query)), !query.duration);
  *controller = std::move(stages);
}

std::vector<Index> seeds_of(const logic::LabelledModel& model, const Question& question) {
  std::vector<Index> seeds;
  for (const Index state : model.graph.all_states()) {
    if (!question.is_for_initial_states || model.initial[state]) seeds.push_back(state);
  }
  return seeds;
}

Buffer<Bounds> solve_question(const logic::LabelledModel& model, const Question& question,
                              SolverContext& context, bool may_use_fractions,
                              std::span<Index> policy) {
  Comm& comm = model.graph.comm();
  Buffer<Bounds> values;
  try {
    if (question.curve != nullptr) question.curve->margin = 1;
    values = answer(comm, model, question, context, policy);
    if (question.curve != nullptr) {
      question.curve->margin = context.margin;
      question.curve->has_used_margin = context.has_used_margin;
    }
  } catch (const AgreedError& error) {
    // A cap that the user has lowered limits all work.
    if (error.status() != ExitStatus::not_converged ||
        context.max_sweeps < Options{}.max_iterations)
      throw;
    auto exact = answer_exactly(comm, model, question, context, policy);
    if (!exact) throw;
    return std::move(*exact);
  }
  const auto is_wide = [](Bounds value) { return value.width() > 0; };
  if (may_use_fractions && model.graph.group().any(std::ranges::any_of(values, is_wide))) {
    if (auto exact = answer_exactly(comm, model, question, context, policy))
      return std::move(*exact);
  }
  return values;
}

}  // namespace dist::markov
