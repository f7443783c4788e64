#include "markov/solve/long_run/chain_gains.hpp"

#include "markov/model/subdomain.hpp"
#include "markov/solve/certificates/increments.hpp"
#include "markov/solve/long_run/class_model.hpp"
#include "markov/solve/long_run/stationary.hpp"
#include "markov/solve/solve_equations.hpp"
#include "markov/solve/transient/transient.hpp"

namespace dist::markov {
namespace {

// Collective. This rank's anchors: each is the likeliest state of its class, so returns are short.
std::vector<Index> anchors_among(const LongRun& question, const Classes& classes,
                                 std::span<const Index> states, const SolverContext& context) {
  struct Candidate {
    double share = -1;
    Index state = Classes::none;
  };
  const auto likelier = [](Candidate a, Candidate b) { return b.share > a.share ? b : a; };
  const Block& graph = question.equations.graph;
  Buffer<Index> number(graph.slots.count);
  const Subdomain chain(graph.group(), [&] {
    const ClassModel model = shared_class_model(question, classes, states, number);
    return agree(graph.comm(), [&] { return model.with_payoffs(graph.group()); });
  }());
  const std::vector<double> shares = likely_states(chain, context.thresholds.linear);
  std::vector<Candidate> best(classes.all().size());
  for (std::size_t k = 0; k < states.size(); ++k) {
    Candidate& known = best[classes.of(states[k])];
    known = likelier(known, {shares[k] > 0 ? shares[k] : 0, graph.first_state + states[k]});
  }
  classes.combine(best, likelier);
  std::vector<Index> anchors;
  for (const Candidate& found : best) {
    if (graph.range().contains(found.state)) anchors.push_back(found.state - graph.first_state);
  }
  return anchors;
}

// In a chain, each state's row has its number.
Bounds after_one_step(const Equations& equations, Index state, double rounding) {
  const Block& graph = equations.graph;
  Pair sum = pair_of(equations.reward_bounds(state));
  for (const Index k : graph.transitions_of(state)) {
    const double chance = graph.probability[k];
    sum += (chance < 2 * least_weight ? Pair{0, 2 * least_weight} : Pair{chance, chance}) *
           pair_of(equations.values[graph.next_slot[k]]);
  }
  return bounds_of(greater(widened(sum, rounding), Pair{0, 0}));
}

}  // namespace

bool narrow_by_increments(const LongRun& question, std::span<const Index> states,
                          double most_sweeps, SolverContext& context, Bounds& gain) {
  const Equations& equations = question.equations;
  const auto of_visit = [&](Index state) {
    const double time = 1 / question.speed(state);
    return Increments::Sums{time * pair_of(equations.reward_bounds(state)), Pair{time, time}};
  };
  for (Increments increments(equations.graph, states, of_visit, context);; increments.sweep()) {
    gain = intersection(gain, increments.quotient());
    if (question.is_within(gain, context.accuracy())) return true;
    if (!increments.may_reach(context.accuracy(), most_sweeps)) return false;
  }
}

void narrow_by_returns(const LongRun& question, const Classes& classes,
                       std::span<const Index> states, SolverContext& context,
                       std::vector<Bounds>& gains) {
  const Equations& equations = question.equations;
  const std::vector<Index> anchors = anchors_among(question, classes, states, context);
  const auto of_a_return = [&](std::span<const double> rewards, double uniform_reward) {
    Equations until{
        equations.graph, {.staying = infinity}, equations.values, rewards, uniform_reward};
    const std::vector<double> by_jump =
        question.rates ? rewards_until_jump(until, *question.rates) : std::vector<double>();
    if (question.rates) until.rewards = by_jump;
    std::ranges::fill(until.values, exactly(0));
    for (const Index state : states) until.values[state] = open_value;
    for (const Index anchor : anchors) until.values[anchor] = exactly(0);
    solve_equations(until, context);
    std::vector<Bounds> sums;
    sums.reserve(anchors.size());
    for (const Index anchor : anchors)
      sums.push_back(after_one_step(until, anchor, context.rounding));
    return sums;
  };
  const auto rewards = of_a_return(equations.rewards, equations.uniform_reward),
             lengths = of_a_return({}, 1);
  for (std::size_t k = 0; k < anchors.size(); ++k) {
    const Pair ratio{rewards[k].low / lengths[k].high, rewards[k].high / lengths[k].low};
    Bounds& gain = gains[classes.of(anchors[k])];
    gain = intersection(gain, bounds_of(widened(ratio, context.rounding)));
  }
  classes.combine(gains, intersection);
}

}  // namespace dist::markov
