#include "markov/solve/solve_equations.hpp"

#include "markov/solve/certificates/least_weights.hpp"
#include "markov/solve/components/order.hpp"
#include "markov/solve/progress.hpp"

namespace dist::markov {

void solve_equations(const Equations& equations, SolverContext& context) {
  const auto phase = equations.graph.comm().phase(Profile::Phase::graph);
  const auto as_stored = [&](const Equations& these) { solve_components(these, context); };
  LeastWeights least_weights(equations, context);
  const auto solve = [&] { as_stored(equations); };
  std::int64_t steps = 0;
  context.progress != nullptr ? context.progress->run(equations, {}, 0, steps, context, solve)
                              : solve();
  least_weights.cover_solution(as_stored);
}

}  // namespace dist::markov
