#include "markov/check/multi/generation.hpp"

#include "markov/check/multi/simplex.hpp"

namespace dist::markov::multi {
namespace {

mpq_class weighted(const Figures& weights, const Figures& costs) {
  mpq_class sum;
  for (std::size_t k = 0; k < weights.size(); ++k) sum += weights[k] * costs[k];
  return sum;
}

mpq_class or_one(const mpq_class& size) { return size > 0 ? size : mpq_class(1); }

}  // namespace

mpq_class Mixture::cost(std::size_t aim) const {
  mpq_class sum;
  for (std::size_t k = 0; k < columns.size(); ++k) sum += shares[k] * columns[k]->costs[aim];
  return sum;
}

// Each has the room that its aim has as its direction.
std::vector<Generation::Demand> Generation::limits() const {
  std::vector<Demand> demands;
  for (std::size_t k = 0; k < aims_.size(); ++k) {
    const std::optional<Aim::Limit>& limit = aims_[k].limit;
    if (!limit || aims_[k].allows_no_amount()) continue;
    demands.push_back({Figures(aims_.size()), limit->low, limit->high,
                       or_one(abs(limit->high - aims_[k].offset())), true, limit->is_strict});
    demands.back().weights[k] = 1;
  }
  return demands;
}

// A policy that ignores an aim may be so bad at it that evaluating it takes long, and tells
// nothing. So the aims without a limit first get some weight too, which fades.
bool Generation::add_first_columns(std::span<const Demand> limits, Columns& columns) {
  constexpr int most_rounds = 3, fading = 16;
  Figures weights(aims_.size());
  mpq_class share = 1;
  for (int round = 0; round < most_rounds; ++round, share /= fading) {
    for (std::size_t k = 0; k < aims_.size(); ++k) {
      const Aim& aim = aims_[k];
      const mpq_class size = aim.limit ? aim.limit->high - aim.offset()
                             : aim.is_gain || columns.empty()
                                 ? oracle_.least()[k] - aim.offset()
                                 : columns.back()->costs[k] - aim.offset();
      weights[k] = (aim.limit ? mpq_class(1) : share) / or_one(abs(size));
    }
    const auto column = oracle_.respond(weights).column;
    if (!column) break;
    columns.push_back(column);
    if (limits.empty() || std::ranges::all_of(aims_, [](auto& aim) { return !!aim.limit; })) break;
    Optimum optimum;
    mix(limits, columns, optimum);
    if (optimum.upper <= 0) break;
  }
  return !columns.empty();
}

Generation::Limits Generation::meet_limits(Columns& columns, Mixture& mixture) {
  std::vector<Demand> demands = limits();
  if (!add_first_columns(demands, columns)) return Limits::undecided;
  mixture = {{columns[0]}, {1}};
  if (demands.empty()) return Limits::met;
  const Optimum loose = least_excess(
      demands, columns, [](const Optimum& found) { return found.upper <= 0 || found.lower > 0; });
  if (loose.upper > 0) return loose.lower > 0 ? Limits::impossible : Limits::undecided;
  mixture = loose.mixture;
  if (std::ranges::none_of(demands, &Demand::is_strict)) return Limits::met;

  for (Demand& demand : demands) demand.direction *= demand.is_strict ? 1 : 0;
  const Optimum strict = least_excess(
      demands, columns, [](const Optimum& found) { return found.upper < 0 || found.lower >= 0; });
  mixture = strict.mixture;
  return strict.upper < 0    ? Limits::met
         : strict.lower >= 0 ? Limits::impossible
                             : Limits::undecided;
}

Generation::Optimum Generation::minimise(const Figures& weights, Columns& columns,
                                         const IsEnough& is_enough) {
  std::vector<Demand> demands = limits();
  for (Demand& demand : demands) demand.direction = 0;
  demands.push_back({weights, 0, 0, 1, false});
  return least_excess(demands, columns, is_enough);
}

// Sets the upper end and its mixture, and returns the prices.
Figures Generation::mix(std::span<const Demand> demands, const Columns& columns,
                        Optimum& optimum) const {
  std::vector<Figures> rows;
  Figures directions;
  for (const Demand& demand : demands) {
    directions.push_back(demand.direction);
    Figures& row = rows.emplace_back();
    for (const auto& column : columns)
      row.emplace_back(weighted(demand.weights, column->costs) - demand.low);
  }
  BestMixture best = best_mixture(rows, directions);
  optimum.upper = best.excess;
  optimum.mixture = {};
  for (std::size_t k = 0; k < columns.size(); ++k) {
    if (best.shares[k] == 0) continue;
    optimum.mixture.columns.push_back(columns[k]);
    optimum.mixture.shares.push_back(best.shares[k]);
  }
  return std::move(best.prices);
}

// A precise response is either a column that gains half the gap at these prices, or a bound that
// halves the gap. One that does far less is too wide.
Generation::Optimum Generation::least_excess(std::span<const Demand> demands, Columns& columns,
                                             const IsEnough& is_enough) {
  // Raising the prices of 0 costs the bound at most this share of the gap, and spares the oracle
  // the policies that ignore a limit.
  const mpq_class smoothing(1, 4096 * demands.size());
  constexpr int most_smooth_rounds = 4;
  std::optional<mpq_class> lower;
  for (const Demand& demand : demands) {
    if (demand.direction == 0) continue;
    const mpq_class least =
        (weighted(demand.weights, oracle_.least()) - demand.high) / demand.direction;
    if (!lower || least > *lower) lower = least;
  }
  Optimum optimum{.lower = lower.value()};
  bool is_stalled = false;
  for (int idle_rounds = 0;;) {
    const Figures prices = mix(demands, columns, optimum);
    if (is_enough(optimum) || optimum.upper <= optimum.lower || (is_stalled && !oracle_.sharpen()))
      return optimum;
    const mpq_class gap = optimum.upper - optimum.lower;
    Figures weights(aims_.size());
    mpq_class allowed, length;
    for (std::size_t row = 0; row < demands.size(); ++row) {
      const Demand& demand = demands[row];
      const mpq_class room = demand.high - weighted(demand.weights, oracle_.least());
      mpq_class price = prices[row];
      // Only the true prices can close a gap altogether.
      if (price == 0 && demand.is_limit && room > 0 && idle_rounds < most_smooth_rounds)
        price = smoothing * gap / (room + abs(optimum.upper) * demand.direction);
      for (std::size_t k = 0; k < weights.size(); ++k) weights[k] += price * demand.weights[k];
      allowed += price * demand.high;
      length += price * demand.direction;
    }
    const auto [bound, column] = oracle_.respond(weights);
    optimum.lower = std::max(optimum.lower, mpq_class((bound - allowed) / length));
    mpq_class gain = column ? optimum.upper : 0;
    for (std::size_t row = 0; column && row < demands.size(); ++row)
      gain -= prices[row] * (weighted(demands[row].weights, column->costs) - demands[row].low);
    if (gain > 0) columns.push_back(column);
    if (4 * gain <= gap) ++idle_rounds;
    is_stalled = 4 * gain <= gap && 4 * (optimum.upper - optimum.lower) > 3 * gap;
  }
}

}  // namespace dist::markov::multi
