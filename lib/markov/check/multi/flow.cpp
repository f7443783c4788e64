#include "markov/check/multi/flow.hpp"

namespace dist::markov::multi {
namespace {

std::vector<Index> initial_states_of(const logic::LabelledModel& model) {
  std::vector<Index> states;
  for (const Index state : model.graph.all_states()) {
    if (model.initial[state]) states.push_back(state);
  }
  return states;
}

}  // namespace

Flow::Flow(const logic::LabelledModel& model, const Aims& aims, bool is_for_policy)
    : start_(initial_states_of(model)),
      has_totals_(std::ranges::count(aims.list, 0U, &Aim::formula) > 0),
      pairs_(model, aims.formulas, aims.atoms, start_,
             has_totals_ || is_for_policy ? AutomatonProduct::Decided::goes_on
                                          : AutomatonProduct::Decided::stays_put) {
  const Block& pairs = pairs_.graph();
  const auto phase = pairs.comm().phase(Profile::Phase::graph);
  std::ranges::fill(start_, 0);
  std::vector<bool> is_paid(pairs.rows());
  std::vector<std::uint8_t> is_barred(pairs.rows());
  bool may_get_stuck = false;
  for (const Aim& aim : aims.list) {
    if (aim.is_gain || (aim.is_probability() && !aim.allows_no_amount())) continue;
    may_get_stuck = true;
    required_ |= aim.formula;
    if (aim.is_probability()) continue;
    const std::vector<double> rewards = rewards_of(aim);
    const bool bars = aim.allows_no_amount();
    for (Index row = 0; row < pairs.rows(); ++row) {
      if (rewards[row] == 0) continue;
      is_paid[row] = true;
      if (bars) is_barred[row] = 1;
    }
  }
  find_patrols(is_paid);
  if (may_get_stuck) bar_dead_ends(is_barred);
  const auto is_open_row = [&](Index row) { return is_barred[row] == 0; };
  if (!pairs.group().any(!start_.empty() && pairs.any_row(0, is_open_row))) return;

  product_.emplace(pairs_.model(), start_, Product::Rows::chosen,
                   [&](Product::Member member, std::vector<Product::Step>& steps) {
                     if (member.memory > 0) return;
                     add_ways(member.state, steps);
                     if (is_over(member.state)) return;
                     for (const Index row : pairs.rows_of(member.state)) {
                       if (is_open_row(row)) steps.push_back({row, 0});
                     }
                   });
}

// For each row of the pairs.
std::vector<double> Flow::rewards_of(const Aim& aim) const {
  const logic::LabelledModel& model = pairs_.model();
  const int structure = aim.query().rewards;
  const auto of_rows = structure >= 0 ? model.rewards.at(structure) : std::span<const double>();
  std::vector<double> rewards(model.graph.rows());
  for (const Index pair : model.graph.all_states()) {
    if ((pairs_.automaton().decided(pairs_.memory_after(pair)) & aim.formula) != 0) continue;
    for (const Index row : model.graph.rows_of(pair)) {
      rewards[row] = structure >= 0 ? of_rows[row] : 1;
      if (model.rates) rewards[row] = until_jump(rewards[row], model.rates->exit[row]);
    }
  }
  return rewards;
}

void Flow::find_patrols(const std::vector<bool>& is_paid) {
  const Block& pairs = pairs_.graph();
  pairs_.for_each_recurrence(
      [&](Index pair, Index row) { return !is_paid[row] && !is_over(pair); },
      [&](const AutomatonProduct::Recurrence& recurrence) {
        bool is_useful = false;
        for (const Index pair : pairs.all_states())
          is_useful |= recurrence.contains(pair) && (required_ & ~recurrence.satisfied[pair]) == 0;
        if (!pairs.group().any(is_useful)) return;
        AutomatonProduct::Recurrence& patrol = patrols_.emplace_back(recurrence);
        patrol.components = {};
        // A run that settles by staying put enters no state in which the policy does otherwise.
        for (const Index pair : pairs.all_states()) {
          if (!patrol.contains(pair) || patrol.met[pair] != 0) continue;
          for (const Index row : pairs.rows_of(pair)) {
            if (!is_paid[row] && pairs.is_self_loop(pair, row)) patrol.staying[pair] = row;
          }
        }
      });
}

Bits Flow::satisfied(Index pair, Index way) const {
  return way == once_over ? pairs_.automaton().satisfied(pairs_.memory_after(pair), 0)
                          : patrol_of(way).satisfied[pair];
}

// Those that satisfy the required formulas, and one that no earlier way does.
void Flow::add_ways(Index pair, std::vector<Product::Step>& steps) const {
  const auto offer = [&](Index row, Index way) {
    const Bits own = satisfied(pair, way);
    const auto is_as_good = [&](Product::Step other) {
      return (own & ~satisfied(pair, other.memory)) == 0;
    };
    if ((required_ & ~own) == 0 && std::ranges::none_of(steps, is_as_good))
      steps.push_back({row, way});
  };
  if (is_over(pair)) return offer(pairs_.graph().first_row[pair], once_over);
  for (Index way = once_over; const AutomatonProduct::Recurrence& patrol : patrols_) {
    ++way;
    if (patrol.contains(pair)) offer(patrol.staying[pair], way);
  }
}

// Leaves the rows after which some policy settles for certain.
void Flow::bar_dead_ends(std::vector<std::uint8_t>& is_barred) const {
  const Block& pairs = pairs_.graph();
  std::vector<std::uint8_t> can_settle(pairs.states());
  std::vector<Product::Step> ways;
  for (const Index pair : pairs.all_states()) {
    ways.clear();
    add_ways(pair, ways);
    can_settle[pair] = ways.empty() ? 0 : 1;
  }
  const BackwardSearch search(pairs);
  for (std::size_t doomed = 0;;) {
    const Attractor settling = search.attractor(
        Attractor::Rows::some, [&](Index pair, Index) { return can_settle[pair] != 0; },
        [&](Index row) { return is_barred[row] == 0; });
    if (!pairs.group().any(std::cmp_less(doomed + settling.order.size(), pairs.states()))) return;
    Attractor stuck = search.attractor(Attractor::Rows::all, [&](Index pair, Index row) {
      return is_barred[row] != 0 || settling.is_found[pair] == 0;
    });
    doomed = stuck.order.size();
    is_barred = std::move(stuck.is_hit);
  }
}

std::vector<double> Flow::amounts(const Aim& aim) const {
  const bool is_probability = aim.is_probability();
  const std::vector<double> rewards = is_probability ? std::vector<double>() : rewards_of(aim);
  std::vector<double> amounts(graph().rows());
  for (const Index state : graph().all_states()) {
    for (const Index row : is_end(state) ? Indices{} : graph().rows_of(state)) {
      const Product::Step step = step_of(row);
      if (step.memory == 0) {
        amounts[row] = is_probability ? 0 : rewards[step.row];
        continue;
      }
      const bool holds = (aim.formula & ~satisfied(pair_of(state), step.memory)) == 0;
      amounts[row] = is_probability ? (holds == aim.is_gain ? 1 : 0) : holds ? 0 : infinity;
    }
  }
  return amounts;
}

Bounds Flow::at_start(std::span<const Bounds> values) const {
  return graph().group().combine(start_.empty() ? Bounds{infinity, -infinity} : values[0],
                                 [](Bounds a, Bounds b) { return hull(a, b); });
}

}  // namespace dist::markov::multi
