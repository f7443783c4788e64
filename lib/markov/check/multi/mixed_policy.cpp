// A policy that draws each row in proportion to how often the mixture takes it takes all rows as
// often as that does, and so has its costs (Derman and Strauch, 1966).

#include "markov/check/multi/mixed_policy.hpp"

#include "markov/check/multi/chain.hpp"

namespace dist::markov::multi {
namespace {

// For each row of the flow. Leaves out the columns whose share is at most `negligible`.
std::vector<double> shares_of_rows(const Flow& flow, const Mixture& mixture, double negligible,
                                   const Thresholds& thresholds) {
  constexpr double least_visits = 1e-250;
  const Block& graph = flow.graph();
  const auto counts = [&](const mpq_class& share) { return share > negligible; };
  const bool is_mixed = std::ranges::count_if(mixture.shares, counts) > 1;
  std::vector<double> shares(graph.rows());
  for (std::size_t k = 0; k < mixture.columns.size(); ++k) {
    if (!counts(mixture.shares[k])) continue;
    const std::vector<Index>& policy = mixture.columns[k]->policy;
    const Chain chain(flow, policy);
    const std::vector<double> visits =
        is_mixed ? chain.visits(thresholds) : std::vector(chain.graph().states(), 1.0);
    const double share = mixture.shares[k].get_d();
    for (const Index own : chain.graph().all_states()) {
      const double taken = share * visits[own];
      shares[policy[chain.state_of(own)]] +=
          std::isfinite(taken) ? std::max(taken, least_visits) : least_visits;
    }
  }
  for (const Index state : graph.all_states()) {
    double sum = 0;
    for (const Index row : graph.rows_of(state)) sum += shares[row];
    for (const Index row : sum > 0 ? graph.rows_of(state) : Indices{}) shares[row] /= sum;
  }
  return shares;
}

class MixedPolicy {
 public:
  MixedPolicy(const Flow& flow, std::vector<double> shares)
      : flow_(flow),
        pairs_(flow.pairs()),
        shares_(std::move(shares)),
        chain_(flow,
               [&](Index state, std::vector<Product::Step>& steps) {
                 for (const Index row : flow.graph().rows_of(state)) {
                   if (shares_[row] > 0) steps.push_back({row, 0, shares_[row]});
                 }
               }),
        conditions_(std::max(pairs_.automaton().conditions(), 1)) {}

  bool earns(std::span<const Aim> aims, double value, const Tolerance& tolerance,
             SolverContext& shared) {
    constexpr int roundings_of_a_share = 4;
    SolverContext context = shared;
    context.allows_absolute_bounds = false;
    context.rounding += context_for(chain_.graph(), {}, 0, roundings_of_a_share).rounding;
    // An aim's amounts become those of its value.
    const auto excess_of = [&](Aim aim) {
      if (aim.is_probability()) aim.is_gain = aim.maximize();
      std::vector<Bounds> values(flow_.graph().states(), exactly(0));
      const Bounds earned = chain_.evaluate(flow_.amounts(aim), values, context);
      const double wanted = aim.limit ? (aim.maximize() ? -1 : 1) * aim.limit->low.get_d() : value;
      const double lack = aim.maximize() ? wanted - earned.low : earned.high - wanted;
      if (!aim.limit) values_ = std::move(values);
      return lack <= 0 ? 0 : 2 * lack / tolerance.widest(std::abs(wanted));
    };
    const bool is_proven = narrow_down(flow_.graph().group(), tolerance, context, [&] {
      double excess = 0;
      for (const Aim& aim : aims) excess = std::max(excess, excess_of(aim));
      return excess;
    });
    shared.sweeps = context.sweeps;
    return is_proven;
  }

  // Its memory is the automaton's state, plus that one's count of states times the mode. The mode
  // is 0 until the run settles in a patrol, and then tells which, and the condition that it seeks.
  Controller controller(const Block& original, const Aim* asked) {
    index_states(original);
    const Product reached(pairs_.graph(), flow_.start(), Product::Rows::mixed,
                          [&](Product::Member member, std::vector<Product::Step>& steps) {
                            add_steps(member.state, member.memory, steps);
                          });
    const Index memories = pairs_.automaton().states();
    Controller controller{Controller::Memory::general};
    for (const Index own : reached.graph().all_states()) {
      const auto [pair, mode] = reached.member(own);
      const auto [state, memory] = pairs_.product().member(pair);
      const Bounds value = asked != nullptr ? value_at(*asked, pair, mode) : exactly(NAN);
      for (const auto& [row, next_mode, share] : reached.steps_of(reached.graph().first_row[own])) {
        controller.moves.push_back(
            {state, memory + mode * memories, pairs_.product().steps_of(row)[0].row,
             pairs_.memory_after(pair) + next_mode * memories, share, value});
      }
    }
    controller.forget_if_possible(original);
    return controller;
  }

 private:
  static constexpr Index none = -1;

  void index_states(const Block& original) {
    state_of_pair_.assign(pairs_.graph().states(), none);
    first_pair_.assign(original.states(), none);
    for (const Index own : chain_.graph().all_states()) {
      const Index state = chain_.state_of(own), pair = flow_.pair_of(state);
      if (flow_.is_end(state) || flow_.is_over(pair)) continue;
      state_of_pair_[pair] = state;
      Index& first = first_pair_[pairs_.product().member(pair).state];
      if (first == none) first = pair;
    }
  }

  Product::Step patrol_step(Index pair, Index way, int sought, double share) const {
    const auto [row, seeks] = pairs_.patrol(flow_.patrol_of(way), pair, sought);
    return {row, way * conditions_ + seeks, share};
  }

  void add_steps(Index pair, Index mode, std::vector<Product::Step>& steps) const {
    if (flow_.is_over(pair)) return add_free_steps(pair, steps);
    if (mode > 0)
      return steps.push_back(patrol_step(pair, mode / conditions_, mode % conditions_, 1));
    for (const Index row : flow_.graph().rows_of(state_of_pair_[pair])) {
      if (shares_[row] == 0) continue;
      const Product::Step step = flow_.step_of(row);
      steps.push_back(step.memory > 0 ? patrol_step(pair, step.memory, 0, shares_[row])
                                      : Product::Step{step.row, 0, shares_[row]});
    }
  }

  // Any row will do, and those that the state takes before all is over need no memory.
  void add_free_steps(Index pair, std::vector<Product::Step>& steps) const {
    const std::span<const Index> first_row = pairs_.graph().first_row;
    const Index model = first_pair_[pairs_.product().member(pair).state];
    if (model == none) return steps.push_back({first_row[pair], 0});
    std::vector<Product::Step> copied;
    add_steps(model, 0, copied);
    for (const Product::Step& step : copied) {
      const Index row = first_row[pair] + step.row - first_row[model];
      const auto same = std::ranges::find(steps, row, &Product::Step::row);
      same == steps.end() ? steps.push_back({row, 0, step.share}) : void(same->share += step.share);
    }
  }

  Bounds value_at(const Aim& aim, Index pair, Index mode) const {
    const bool is_over = flow_.is_over(pair);
    if (mode == 0 && !is_over) {
      const Bounds sum = values_[state_of_pair_[pair]];
      return {sum.low, aim.is_probability() ? std::min(sum.high, 1.0) : sum.high};
    }
    const Bits satisfied = flow_.satisfied(pair, is_over ? Flow::once_over : mode / conditions_);
    return exactly(aim.is_probability() && ((satisfied & aim.formula) != 0) == aim.maximize());
  }

  const Flow& flow_;
  const AutomatonProduct& pairs_;
  std::vector<double> shares_;
  Chain chain_;
  int conditions_;
  std::vector<Bounds> values_;        // for each state of the flow
  std::vector<Index> state_of_pair_;  // in the flow, of those that are reached and not over
  std::vector<Index> first_pair_;     // of those, for each state of the model
};

}  // namespace

std::optional<Controller> policy_of(const Block& original, const Flow& flow,
                                    std::span<const Aim> aims, const Mixture& mixture, double value,
                                    const Tolerance& tolerance, SolverContext& context) {
  const auto asked = std::ranges::find_if(aims, [](const Aim& aim) { return !aim.limit; });
  // A tiny share mostly just makes up for the width of a column's bounds. But it may be all that
  // meets a strict limit.
  const bool may_neglect = std::ranges::none_of(aims, &Aim::is_strict);
  for (const double negligible : {may_neglect ? std::min(tolerance.relative, 1e-6) : 0, 0.0}) {
    MixedPolicy policy(flow, shares_of_rows(flow, mixture, negligible, context.thresholds));
    if (policy.earns(aims, value, tolerance, context))
      return policy.controller(original, asked == aims.end() ? nullptr : &*asked);
    if (std::ranges::min(mixture.shares) > negligible) break;
  }
  return std::nullopt;
}

}  // namespace dist::markov::multi
