#include "markov/check/queries.hpp"

#include "markov/check/bounded.hpp"
#include "markov/check/long_run.hpp"
#include "markov/check/operators.hpp"
#include "markov/input/prism/intervals.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::markov {
namespace {

using prism::Query;

struct IntervalSolver {
  std::span<const Index> levels;
  SolverContext& context;
  Equations equations;
  Objective& objective = equations.objective;

  void set(Index state, Bounds value) { equations.values[state] = value; }
  void take_steps(std::span<const std::uint8_t> is_held, std::int64_t count) {
    markov::take_steps(equations, is_held, count, context);
  }
  void solve() { solve_equations(equations, context, levels); }
  void solve_long_run() { markov::solve_long_run(equations, context, levels); }
};

// Whether float64 adds the rewards of a step without rounding, as long as they are small. A chain
// takes the mean of its commands' rewards.
bool has_short_rewards(const prism::Program& program, const Query& query) {
  if (query.rewards < 0) return true;
  return std::ranges::all_of(program.rewards[query.rewards].items, [&](const auto& item) {
    if (item.action) return query.kind == Query::Kind::instant;
    const prism::Expr& value = *item.value;
    return value.type == prism::Type::integer ||
           (value.is_literal() && std::fmod(value.value, 0x1p-10) == 0 &&
            lower_bound_of(value, nullptr) == value.value &&
            upper_bound_of(value, nullptr) == value.value);
  });
}

void shift(std::span<Bounds> values, double by) {
  const prism::Expr sum{.op = prism::Op::add, .type = prism::Type::real};
  for (Bounds& value : by == 0 ? values.first(0) : values) value = apply(sum, value, exactly(by));
}

}  // namespace

Buffer<Bounds> answer(Comm& comm, const Explored& model, const Question& question,
                      SolverContext& context, std::span<Index> policy) {
  const Query& query = question.query;
  const Block& graph = model.space.graph;
  Buffer<Bounds> values(graph.slots.count);
  const std::span own = std::span{values}.first(graph.states());
  IntervalSolver solver{model.space.round_starts,
                        context,
                        {.graph = graph,
                         .values = values,
                         .rewards = question.rewards,
                         .uniform_reward = query.rewards == Query::one_a_step ? 1.0 : 0.0,
                         .policy = policy,
                         .has_short_rewards = has_short_rewards(model.program, query)}};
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
  const prism::Expr relation{.op = *query.relation};
  for (Bounds& value : values) {
    if (is_qualitative) value = exactly(value.high == 0 ? 0 : value.low >= 1 ? 1 : 0.5);
    value = apply(relation, value, threshold);
  }
  return values;
}

}  // namespace dist::markov
