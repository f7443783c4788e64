// Every path ends up in an end component, or takes a self-loop for ever. So once the gain of
// staying in each is known, the rest is the best expected gain at which to stop (de Alfaro, 1997).

#include "markov/solve/long_run/long_run.hpp"

#include "markov/solve/long_run/gains.hpp"
#include "markov/solve/solve_equations.hpp"
#include "markov/transform/quotient.hpp"

namespace dist::markov {
namespace {

Bounds moved_by(Bounds value, double shift) {
  const auto add = [&](double end, double outwards) {
    const double sum = end + shift;
    return sum - end == shift && sum - shift == end ? sum : std::nextafter(sum, outwards);
  };
  return {add(value.low, -infinity), add(value.high, infinity)};
}

// Collective. The states of `known` have these values, which may be negative. Equations take none
// that is, so all are raised meanwhile.
void solve_until_known(const Equations& equations, std::span<const Index> known,
                       SolverContext& context) {
  double least = 0;
  for (const Index state : known) least = std::min(least, equations.values[state].low);
  least = equations.graph.group().min(least);
  if (least == 0) return solve_equations(equations, context);
  for (const Index state : known) {
    Bounds& value = equations.values[state];
    value = moved_by(value, -least);
    value.low = std::max(value.low, 0.0);
  }
  solve_equations(equations, context);
  for (Bounds& value : equations.values) value = moved_by(value, least);
}

// Collective. The same graph, but each row that stops leads to a state of its own, after the rank's
// others and in the order of the rows.
Subdomain with_end_states(const Block& graph) {
  Comm& comm = graph.comm();
  Index ends = 0;
  for (Index row = 0; row < graph.rows(); ++row) ends += static_cast<Index>(graph.stops(row));
  Index end = Blocks(comm, std::int64_t{graph.states()} + ends).first(comm.rank());
  Buffer<Index> number(graph.slots.count);
  for (const Index state : graph.all_states()) number[state] = end++;
  graph.layout->share(number);
  Model model;
  for (const Index state : graph.all_states()) {
    for (const Index row : graph.rows_of(state)) {
      for (const Index k : graph.transitions_of(row))
        model.add_transition(number[graph.next_slot[k]], graph.probability[k]);
      if (graph.stops(row)) model.add_transition(end++, 1);
      model.end_row();
    }
    model.end_state();
  }
  for (Index state = end - ends; state < end; ++state) {
    model.add_transition(state, 1);
    model.end_row();
    model.end_state();
  }
  return {graph.group(), std::move(model), Numbering::ghosts_last};
}

class Stopping {
 public:
  Stopping(const LongRun& question, SolverContext& context)
      : equations_(question.equations),
        graph_(equations_.graph),
        context_(context),
        classes_(graph_),
        staying_(find_class_gains(question, classes_, context)) {}

  void run() {
    const auto may_stay_or_leave = [&](Index state) {
      if (classes_.of(state) != Classes::none)
        return graph_.any_row(state, [&](Index row) { return !classes_.has_row(state, row); });
      return graph_.any_row(state, [&](Index row) { return graph_.is_self_loop(state, row); }) &&
             !graph_.is_absorbing(state);
    };
    !classes_.is_chain() && graph_.first_state_where(may_stay_or_leave) ? solve_collapsed()
                                                                        : solve_in_place();
  }

 private:
  // Where nothing can leave a class, its states have its gain.
  void solve_in_place() {
    std::vector<Index> known;
    for (const Index state : graph_.all_states()) {
      const Index k = classes_.of(state);
      equations_.values[state] = open_value;
      if (k == Classes::none && !graph_.is_absorbing(state)) continue;
      known.push_back(state);
      if (k == Classes::none) staying_.policy[state] = best_loop(state);
      equations_.values[state] = k == Classes::none ? loop_gain(state) : staying_.gains[k];
      if (!equations_.policy.empty()) equations_.policy[state] = staying_.policy[state];
    }
    solve_until_known({graph_, equations_.objective, equations_.values, {}, 0, equations_.policy},
                      known, context_);
  }

  Index best_loop(Index state) const {
    const double sign = equations_.objective.maximize ? 1 : -1;
    Index best = Classes::none;
    for (const Index row : graph_.rows_of(state)) {
      if (graph_.is_self_loop(state, row) &&
          (best == Classes::none || sign * equations_.reward(row) > sign * equations_.reward(best)))
        best = row;
    }
    return best;
  }
  Bounds loop_gain(Index state) const { return equations_.reward_bounds(staying_.policy[state]); }

  void solve_collapsed() {
    // The row of a leader, or of a state in no class, that stands for staying.
    std::vector<bool> stops(graph_.rows());
    for (const Index state : graph_.all_states()) {
      const Index k = classes_.of(state);
      if (k == Classes::none) staying_.policy[state] = best_loop(state);
      if (k == Classes::none ? staying_.policy[state] != Classes::none : leads(state))
        stops[staying_.policy[state]] = true;
    }
    const auto fate_of = [&](Index state, Index row) {
      using enum Quotient::Fate;
      if (stops[row]) return stop;
      return classes_.has_row(state, row) || graph_.is_self_loop(state, row) ? drop : keep;
    };
    Quotient quotient(graph_, classes_.components(), fate_of, Numbering::ghosts_last);
    const Subdomain collapsed = with_end_states(quotient.take());

    // Each state has at most one row that stops, so the end states are in the order of the states.
    Buffer<Bounds> values(collapsed.slots.count, open_value);
    std::vector<Index> ends, end_of(classes_.all().size(), Classes::none);
    for (const Index state : graph_.all_states()) {
      const Index k = classes_.of(state);
      if (k == Classes::none ? staying_.policy[state] == Classes::none : !leads(state)) continue;
      const Index end = ends.emplace_back(graph_.states() + static_cast<Index>(ends.size()));
      values[end] = k == Classes::none ? loop_gain(state) : staying_.gains[k];
      if (k != Classes::none) end_of[k] = end;
    }
    const bool wants_policy = graph_.group().any(!equations_.policy.empty());
    std::vector<Index> policy;
    if (wants_policy) policy.assign(collapsed.first_row.begin(), collapsed.first_row.end() - 1);
    SolverContext nested = context_;
    nested.progress = nullptr;  // which knows the states of the whole graph only
    solve_until_known({collapsed, equations_.objective, values, {}, 0, policy}, ends, nested);
    context_.sweeps = nested.sweeps;
    context_.has_used_margin = nested.has_used_margin;
    std::copy_n(values.begin(), graph_.states(), equations_.values.begin());
    if (!wants_policy) return;

    std::vector<Index> stays(end_of.size());
    for (const Index k : classes_.all()) {
      if (end_of[k] == Classes::none) continue;
      const Index row = policy[classes_.leader(k) - graph_.first_state];
      stays[k] = static_cast<Index>(collapsed.successors_of_row(row)[0] == end_of[k]);
    }
    classes_.combine(stays, std::plus{});
    std::ranges::copy(quotient.lift(policy), equations_.policy.begin());
    for (const Index state : graph_.all_states()) {
      if (classes_.of(state) != Classes::none && stays[classes_.of(state)] != 0)
        equations_.policy[state] = staying_.policy[state];
    }
  }

  bool leads(Index state) const {
    return classes_.leader(classes_.of(state)) == graph_.first_state + state;
  }

  const Equations& equations_;
  const Block& graph_;
  SolverContext& context_;
  Classes classes_;
  ClassGains staying_;
};

}  // namespace

void solve_long_run(const LongRun& question, SolverContext& context) {
  Stopping(question, context).run();
}

}  // namespace dist::markov
