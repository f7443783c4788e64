#include "markov/check/queries.hpp"

#include "markov/check/bounded.hpp"
#include "markov/check/long_run.hpp"
#include "markov/check/operators.hpp"
#include "markov/logic/intervals.hpp"
#include "markov/logic/precise.hpp"
#include "markov/solve/solve_equations.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::markov {
namespace {

using logic::Query;

struct IntervalSolver {
  SolverContext& context;
  Equations equations;
  Objective& objective = equations.objective;

  void set(Index state, Bounds value) { equations.values[state] = value; }
  void take_steps(std::span<const std::uint8_t> is_held, std::int64_t count) {
    markov::take_steps(equations, is_held, count, context);
  }
  void solve() { solve_equations(equations, context); }
  void solve_long_run() { markov::solve_long_run(equations, context); }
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
  IntervalSolver solver{
      context,
      {.graph = graph,
       .values = values,
       .rewards = question.rewards,
       .uniform_reward = query.rewards == Query::one_a_step ? 1.0 : 0.0,
       .policy = policy,
       .has_short_rewards =
           query.rewards < 0 || (model.exact != nullptr && model.exact->has_short_rewards(query))}};
  const Bounds threshold = query.relation ? Bounds{lower_bound_of(*query.threshold, nullptr),
                                                   upper_bound_of(*query.threshold, nullptr)}
                                          : exactly(-1);
  const bool is_qualitative =
      query.kind != Query::Kind::instant &&
      (threshold == exactly(0) || (threshold == exactly(1) && query.rewards == Query::no_rewards));
  solver.objective.graph_only = is_qualitative;

  std::vector<double> shares;
  if (query.kind == Query::Kind::long_run && query.rewards == Query::no_rewards) {
    shares.assign(question.right.begin(), question.right.end());
    solver.equations.rewards = shares;
  }
  double least = 0;
  if (query.kind == Query::Kind::instant) {
    for (Index state = 0; state < graph.states(); ++state) {
      values[state] = solver.equations.reward_bounds(state);
      if (query.last_step > 0) least = std::min(least, values[state].low);
    }
    solver.equations.rewards = {};
    solver.equations.uniform_reward = 0;
    // The steps take no negative value, so all rewards are raised meanwhile.
    least = allreduce(comm, least, Min{});
    shift(own, -least);
  }
  apply_operator(solver, query, question.left, question.right);
  shift(own, least);

  values.resize(graph.states());
  if (!query.relation) return values;
  const logic::Expr relation{.op = *query.relation};
  for (Bounds& value : values) {
    if (is_qualitative) value = exactly(value.high == 0 ? 0 : value.low >= 1 ? 1 : 0.5);
    value = apply(relation, value, threshold);
  }
  return values;
}

}  // namespace dist::markov
