#include "markov/solve/solve_equations.hpp"

#include "markov/solve/certificates/least_weights.hpp"
#include "markov/solve/components/order.hpp"

namespace dist::markov {

void solve_equations(const Equations& equations, SolverContext& context) {
  const auto phase = equations.graph.comm().phase(Profile::Phase::graph);
  const auto as_stored = [&](const Equations& these) { solve_components(these, context); };
  LeastWeights least_weights(equations, context);
  as_stored(equations);
  least_weights.cover_solution(as_stored);
}

}  // namespace dist::markov
