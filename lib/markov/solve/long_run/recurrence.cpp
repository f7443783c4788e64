#include "markov/solve/long_run/recurrence.hpp"

#include "markov/solve/bellman/rounding.hpp"

namespace dist::markov {
namespace {

Subdomain graph_of(Group& group, const linear::System& chain) {
  const Index first = Blocks(group.comm(), chain.rows()).first(group.comm().rank());
  Model model;
  for (Index state = 0; state < chain.rows(); ++state) {
    for (const Index k : chain.entries_of(state))
      model.add_transition(chain.column[k], chain.weight[k]);
    if (chain.entries_of(state).size() == 0) model.add_transition(first + state, 1);
    model.end_row();
    model.end_state();
  }
  return {group, std::move(model), Numbering::ghosts_last};
}

}  // namespace

Recurrence::Recurrence(Group& group, const linear::System& chain)
    : chain_(chain), graph_(graph_of(group, chain)), classes_(graph_) {
  double count = 0;
  for (const Index state : graph_.all_states()) {
    if (circulates(state)) circulating_.push_back(state);
    if (circulates(state) ? is_leader(state) : !is_transient(state)) ++count;
  }
  has_one_class_ = group.sum(count) == 1;
}

bool Recurrence::weigh(std::span<const double> shares, double tolerance) {
  of_class_.assign(classes_.all().size(), 0);
  of_absorbing_.assign(graph_.states(), 0);
  double inside = 0, outside = 0;
  for (const Index state : graph_.all_states()) {
    const double share = has_one_class_ ? 1 : std::max(shares[state], 0.0);
    (is_transient(state) ? outside : inside) += share;
    if (is_transient(state)) continue;
    (circulates(state) ? of_class_[classes_.of(state)] : of_absorbing_[state]) += share;
  }
  classes_.combine(of_class_, std::plus{});
  const auto [all_inside, all_outside] = graph_.group().sum(inside, outside);
  for (double& chance : of_class_) chance /= all_inside;
  for (double& chance : of_absorbing_) chance /= all_inside;
  return has_one_class_ || all_outside <= tolerance;
}

void Recurrence::start(TwoShares x, Spread spread) const {
  for (const Index state : circulating_) {
    const double unit = spread == Spread::flow ? 1 / chain_.weight_of(state) : 1;
    const double extra = is_leader(state) ? classes_.size(classes_.of(state)) : 0;
    x[state] = {unit, unit * (uneven_weight(graph_.first_state + state) + extra)};
  }
  rescale(x);
}

void Recurrence::rescale(TwoShares x) const {
  const auto add = [](Bounds a, Bounds b) { return bounds_of(pair_of(a) + pair_of(b)); };
  std::vector<Bounds> sums(classes_.all().size(), exactly(0));
  for (const Index k : classes_.all()) {
    Pair sum{0, 0};
    for (const Index state : classes_.members(k)) sum += greater(pair_of(x[state]), Pair{0, 0});
    sums[k] = bounds_of(sum);
  }
  classes_.combine(sums, add);
  for (const Index k : classes_.all()) {
    const Pair factor = of_class_[k] > 0 ? of_class_[k] / pair_of(sums[k]) : Pair{0, 0};
    for (const Index state : classes_.members(k))
      x[state] = bounds_of(factor * greater(pair_of(x[state]), Pair{0, 0}));
  }
  if (std::ssize(circulating_) == graph_.states()) return;
  for (const Index state : graph_.all_states()) {
    if (!circulates(state)) x[state] = exactly(of_absorbing_[state]);
  }
}

}  // namespace dist::markov
