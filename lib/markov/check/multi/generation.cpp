#include "markov/check/multi/generation.hpp"

#include <cmath>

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
    oracle_.solve(weights);
    const auto column = column_for(weights);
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

std::shared_ptr<const Column> Generation::column_for(const Figures& weights) {
  std::optional<Column> column = oracle_.column();
  if (!column) return nullptr;
  column->weights = weights;
  return std::make_shared<const Column>(std::move(*column));
}

// The program's prices halve the range of a price in each round. With one limit, a large model's
// cost is smooth enough in that price for the secant method, which is much faster. Empty unless its
// guess lies between the prices of the two columns that are mixed.
std::optional<Figures> Generation::secant_prices(std::span<const Demand> demands, Columns columns,
                                                 const Mixture& mixture) {
  if (demands.size() != 2 || demands[1].is_limit || mixture.columns.size() != 2)
    return std::nullopt;
  const Demand &limit = demands[0], &goal = demands[1];
  const auto log_price = [&](const auto& column) {
    const mpq_class of_goal = weighted(goal.weights, column->weights);
    if (of_goal == 0) return infinity;
    return std::log(mpq_class(weighted(limit.weights, column->weights) *
                              weighted(goal.weights, goal.weights) / of_goal)
                        .get_d());
  };
  const auto miss = [&](const auto& column) {
    return mpq_class(weighted(limit.weights, column->costs) - limit.low).get_d();
  };
  std::ranges::stable_sort(columns, {}, [&](const auto& column) { return std::abs(miss(column)); });
  const double first = log_price(columns[0]), second = log_price(columns[1]);
  const double guess =
      first + (second - first) * miss(columns[0]) / (miss(columns[0]) - miss(columns[1]));
  const double price = std::exp(guess);
  const bool is_between =
      (guess - log_price(mixture.columns[0])) * (guess - log_price(mixture.columns[1])) < 0;
  return is_between && std::isnormal(price) ? std::optional(Figures{price, 1}) : std::nullopt;
}

// Raises the prices of 0, at a cost to the bound of a small share of the gap, to spare the oracle
// the policies that ignore a limit. Costs that vanish beside the others would only hinder it.
void Generation::smooth(std::span<const Demand> demands, const Optimum& optimum,
                        Figures& prices) const {
  const mpq_class loss = (optimum.upper - optimum.lower) / (4096 * demands.size());
  const mpq_class size =
      demands.back().is_limit
          ? mpq_class(1)
          : abs(optimum.upper) + abs(weighted(demands.back().weights, oracle_.least()));
  if (loss < 1e-9 * size) return;
  for (std::size_t row = 0; row < demands.size(); ++row) {
    const Demand& demand = demands[row];
    const mpq_class room = demand.high - weighted(demand.weights, oracle_.least());
    if (prices[row] == 0 && demand.is_limit && room > 0)
      prices[row] = loss / (room + abs(optimum.upper) * demand.direction);
  }
}

// At the program's prices, a precise oracle gives either a column that gains half the gap, or a
// bound that halves the gap. One that does far less is too imprecise.
Generation::Optimum Generation::least_excess(std::span<const Demand> demands, Columns& columns,
                                             const IsEnough& is_enough) {
  std::optional<mpq_class> lower;
  for (const Demand& demand : demands) {
    if (demand.direction == 0) continue;
    const mpq_class least =
        (weighted(demand.weights, oracle_.least()) - demand.high) / demand.direction;
    if (!lower || least > *lower) lower = least;
  }
  Optimum optimum{.lower = lower.value()};
  const auto is_done = [&] { return is_enough(optimum) || optimum.upper <= optimum.lower; };
  Figures prices = mix(demands, columns, optimum);
  for (bool may_guess = true; !is_done();) {
    const mpq_class upper = optimum.upper, gap = upper - optimum.lower;
    const auto guess =
        may_guess ? secant_prices(demands, columns, optimum.mixture) : std::optional<Figures>();
    Figures used = guess.value_or(prices), weights(aims_.size());
    smooth(demands, optimum, used);
    mpq_class allowed, length;
    for (std::size_t row = 0; row < demands.size(); ++row) {
      for (std::size_t k = 0; k < weights.size(); ++k)
        weights[k] += used[row] * demands[row].weights[k];
      allowed += used[row] * demands[row].high;
      length += used[row] * demands[row].direction;
    }
    optimum.lower = std::max(optimum.lower, mpq_class((oracle_.solve(weights) - allowed) / length));
    if (is_done()) break;

    const auto column = column_for(weights);
    mpq_class gain = column ? upper : 0;
    for (std::size_t row = 0; column && row < demands.size(); ++row)
      gain -= prices[row] * (weighted(demands[row].weights, column->costs) - demands[row].low);
    const bool is_stalled = 4 * gain <= gap && 4 * (upper - optimum.lower) > 3 * gap;
    if (gain > 0) columns.push_back(column);
    prices = mix(demands, columns, optimum);
    may_guess = !guess || 4 * (optimum.upper - optimum.lower) <= gap;
    if (!guess && is_stalled && !is_done() && !oracle_.sharpen()) break;
  }
  return optimum;
}

}  // namespace dist::markov::multi
