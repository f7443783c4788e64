#pragma once

#include "markov/logic/expr.hpp"
#include "markov/solve/equations.hpp"

namespace dist::markov {

// How many stages the operator's policy has. The last one goes on for ever if there is no duration.
inline double stages_of(const logic::Query& query) {
  return query.is_bounded() ? query.wait + query.duration.value_or(1) : 1;
}

// What each P, R, T and S operator asks of a solver, which has an `objective`, and set(), jump(),
// advance(), solve() and solve_long_run(). It holds the rewards; under I=k, it starts from them
// instead. advance() takes steps, or lets time pass if the solver `has_rates`. It is told whether
// that is the last stage. With `on_stage`, it takes one step at a time, and that is called when
// the values and the policy are those of a stage, from the last to the first.
template <class Solver>
void apply_operator(Solver& solver, const logic::Query& query, std::span<const std::uint8_t> left,
                    std::span<const std::uint8_t> right,
                    const std::function<void()>& on_stage = {}) {
  using Kind = logic::Query::Kind;
  const auto states = static_cast<Index>(right.size());
  const auto start_from = [&](const auto& value) {
    for (Index state = 0; state < states; ++state) solver.set(state, value(state));
  };
  // A negated formula swaps these, and so needs no 1 - p, which would lose a small answer.
  const Bounds success = exactly(query.negated ? 0 : 1), failure = exactly(query.negated ? 1 : 0);
  solver.objective.maximize = query.maximize;
  solver.objective.is_probability = query.rewards == logic::Query::no_rewards;

  const auto advance = [&](std::span<const std::uint8_t> is_held, double length, bool is_last) {
    if (!on_stage) return solver.advance(is_held, length, is_last);
    for (auto steps = static_cast<std::int64_t>(length); steps > 0; --steps) {
      solver.advance(is_held, 1, false);
      on_stage();
    }
  };
  const auto until = [&] {
    const Bounds unknown = query.duration ? failure : open_value;
    start_from([&](Index state) {
      return right[state] != 0 ? success : left[state] != 0 ? unknown : failure;
    });
    std::vector<std::uint8_t> is_held(query.is_bounded() ? states : 0);
    if (query.duration) {
      for (Index state = 0; state < states; ++state)
        is_held[state] = right[state] | (1 - left[state]);
      advance(is_held, *query.duration, query.wait == 0);
    } else {
      solver.objective.staying = failure.low;
      solver.solve();
      if (on_stage) on_stage();
    }
    if (query.wait == 0) return;

    // During the wait, only `left` matters. A step may end it in any state.
    if (!solver.has_rates) solver.jump();
    for (Index state = 0; state < states; ++state) {
      is_held[state] = 1 - left[state];
      if (is_held[state] != 0) solver.set(state, failure);
    }
    if (on_stage) on_stage();
    advance(is_held, query.wait - (solver.has_rates ? 0 : 1), true);
  };

  switch (query.kind) {
    case Kind::next:
      start_from([&](Index state) { return right[state] != 0 ? success : failure; });
      return solver.jump();
    case Kind::until: return until();
    case Kind::reach_reward:
      start_from([&](Index state) { return right[state] != 0 ? exactly(0) : open_value; });
      solver.objective.staying = infinity;
      return solver.solve();
    case Kind::cumulative:
      start_from([&](Index) { return query.duration ? exactly(0) : open_value; });
      return query.duration ? advance({}, *query.duration, true) : solver.solve();
    case Kind::instant: return advance({}, *query.duration, true);
    case Kind::long_run: return solver.solve_long_run();
    case Kind::budgeted:
    case Kind::sequence: return;  // it has become one of the above, on a product
  }
}

}  // namespace dist::markov
