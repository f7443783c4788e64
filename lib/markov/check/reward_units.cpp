#include "markov/check/reward_units.hpp"

#include <fmt/core.h>

#include <sstream>
#include <unordered_map>

#include "markov/logic/exact.hpp"
#include "markov/logic/precise.hpp"
#include "markov/solve/budget/layers.hpp"

namespace dist::markov {
namespace {

using logic::RewardBound;

// No pass gets this far, so a count beyond it is as good as any other.
constexpr std::int64_t most_units = std::int64_t{1} << 61;

// What a number that has only its float64 was meant to be, such as 0.1 or 1/3. It may have been
// rounded a few times.
mpq_class meant_by(double number) {
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 0x1p-48 * b; };
  if (number == std::floor(number) && number < 0x1p53) return number;
  mpq_class decimal = logic::Exact::parse(fmt::format("{:.11e}", number)).fraction;
  if (is_near(decimal.get_d(), number)) return decimal;
  for (int denominator = 3; denominator <= 1000 && number < 1e6; ++denominator) {
    const double numerator = std::round(number * denominator);
    if (is_near(numerator, number * denominator)) return mpq_class(numerator) / denominator;
  }
  return logic::Exact::parse(fmt::format("{}", number)).fraction;
}

// The rewards of a rank's rows as they were typed.
class Amounts {
 public:
  // Collective.
  Amounts(const logic::LabelledModel& model, const RewardBound& bound)
      : of_row(model.graph.rows(), 0) {
    if (bound.rewards == logic::Query::one_a_step) {
      values = {1};
      return;
    }
    const std::span<const double> rewards = model.rewards.at(bound.rewards);
    is_rounded_ = model.exact == nullptr;
    scale_ = is_rounded_ ? 0 : model.exact->reward_scale(bound.rewards);
    // A chain's reward may be a mean over up to 2^24 commands, which must not pass for whole.
    largest_whole_ = model.whole.rows > model.whole.states ? 0x1p46 : 0x1p22;
    double latest = -1;
    Index number = -1;
    model.for_states([&](Index state) {
      const Indices rows = model.graph.rows_of(state);
      for (const Index row : rows) {
        if (std::exchange(latest, rewards[row]) != rewards[row]) number = number_by_float(latest);
        of_row[row] = number;
        if (number >= 0) continue;
        const std::vector<logic::Exact> typed = model.exact->exact_rewards(state, bound.rewards);
        if (typed.empty()) {
          logic::fail(bound.limit->at,
                      "a reward bound needs fractions, and a reward or a probability is irrational",
                      "round the reward, as in round(100*x)/100");
        }
        for (const Index one : rows) of_row[one] = number_of(typed[one - rows.first].fraction);
        return;
      }
    });
  }

  std::vector<mpq_class> values;  // each once
  Buffer<Index> of_row;

 private:
  Index number_of(const mpq_class& amount) {
    const auto [entry, is_new] = numbers_.try_emplace(amount, values.size());
    if (is_new) values.push_back(amount);
    return entry->second;
  }

  // -1 if the float64 does not tell.
  Index number_by_float(double reward) {
    const auto [entry, is_new] = by_float_.try_emplace(reward, -1);
    if (!is_new) return entry->second;
    if (is_rounded_ || reward == 0) return entry->second = number_of(meant_by(reward));
    const double whole = std::round(reward * scale_);
    if (0 < whole && whole < largest_whole_ && std::abs(reward * scale_ - whole) <= 0x1p-48 * whole)
      entry->second = number_of(mpq_class(whole) / scale_);
    return entry->second;
  }

  bool is_rounded_ = false;
  double scale_ = 0, largest_whole_ = 0;
  std::map<mpq_class, Index> numbers_;
  std::unordered_map<double, Index> by_float_;
};

mpq_class fraction_of(const logic::ExprPtr& limit) {
  return sum_exactly(std::array{logic::Share{limit.get()}}, nullptr).fraction;
}

// Collective. The greatest common divisor of the amounts up to `largest`; 0 if all those are 0.
mpq_class common_unit(Comm& comm, std::span<const mpq_class> amounts, const mpq_class& largest) {
  mpq_class unit;
  const auto include = [&](const mpq_class& amount) {
    unit = {gcd(unit.get_num(), amount.get_num()), lcm(unit.get_den(), amount.get_den())};
  };
  // With such a unit no budget can be solved, and its digits would grow with every amount.
  constexpr std::size_t most_bits = 1 << 14;
  bool is_lost = false;
  for (const mpq_class& amount : amounts) {
    is_lost = is_lost || mpz_sizeinbase(unit.get_den_mpz_t(), 2) > most_bits;
    if (amount <= largest && !is_lost) include(amount);
  }
  if (allreduce(comm, is_lost ? 1 : 0, Max{}) != 0) refuse_layers(most_units);
  std::istringstream all(allgather_joined(comm, unit.get_str() + ' '));
  for (std::string word; all >> word;) include(mpq_class(word));
  return unit;
}

std::int64_t at_most(const mpz_class& count, std::int64_t most) {
  return count < most ? count.get_si() : most;
}

// The greatest count of units that meets an upper bound, or the least that meets a lower one.
std::int64_t units_within(logic::Op relation, const mpq_class& limit, const mpq_class& unit) {
  const mpq_class units = limit / unit;
  const mpz_class whole = units.get_num() / units.get_den();
  const bool is_whole = units.get_den() == 1;
  const int more = relation == logic::Op::at_most                ? 0
                   : relation == logic::Op::less                 ? (is_whole ? -1 : 0)
                   : relation == logic::Op::at_least && is_whole ? 0
                                                                 : 1;
  return at_most(whole + more, most_units);
}

// One structure's bounds.
struct BoundedSum {
  // Collective.
  BoundedSum(const logic::LabelledModel& model, std::span<const RewardBound> bounds)
      : rewards(bounds[0].rewards), amounts(model, bounds[0]) {
    std::optional<mpq_class> upper;
    mpq_class lower;
    for (const RewardBound& bound : bounds) {
      const mpq_class limit = fraction_of(bound.limit);
      if (bound.is_upper() && (!upper || limit < *upper)) upper = limit;
      if (!bound.is_upper() && limit > lower) lower = limit;
    }
    const mpq_class largest = upper.value_or(lower);
    unit = common_unit(model.graph.comm(), amounts.values, largest);
    if (unit == 0) unit = largest + 1;

    counter = {.top = most_units, .is_limit = upper.has_value()};
    for (const RewardBound& bound : bounds) {
      const std::int64_t units = units_within(bound.relation, fraction_of(bound.limit), unit);
      if (bound.is_upper()) counter.top = std::min(counter.top, units);
      if (!bound.is_upper()) counter.least = std::max(counter.least, units);
    }
    if (!upper) counter.top = counter.least;
    if (upper && counter.least > 0 && counter.top == most_units) refuse_layers(most_units);

    double widest = 0;
    for (const mpq_class& amount : amounts.values) {
      units_of.push_back(amount > largest ? std::max<std::int64_t>(counter.top, 0) + 1
                                          : at_most(mpz_class(amount / unit), most_units / 2));
      if (amount <= largest || !upper)
        widest = std::max(widest, static_cast<double>(units_of.back()));
    }
    share_of_a_step = model.graph.group().max(widest / (static_cast<double>(counter.top) + 2));
  }

  int rewards;
  Amounts amounts;
  mpq_class unit;
  Budget::Counter counter;
  std::vector<std::int64_t> units_of;  // each amount
  double share_of_a_step = 0;          // the most that one takes of the counter's range
};

// Gives each of the prices so far, and each row, the units of one more counter.
void add_counter(Budget& budget, const BoundedSum& tally) {
  budget.counters.push_back(tally.counter);
  const std::vector<Budget::Price> before = std::exchange(budget.prices, {});
  std::map<std::pair<Index, std::int64_t>, Index> numbers;
  for (std::size_t row = 0; row < budget.price_of.size(); ++row) {
    const std::pair key{budget.price_of[row], tally.units_of[tally.amounts.of_row[row]]};
    const auto [entry, is_new] = numbers.try_emplace(key, budget.prices.size());
    if (is_new) budget.prices.emplace_back(before[key.first]).push_back(key.second);
    budget.price_of[row] = entry->second;
  }
}

}  // namespace

RewardUnits reward_units(const logic::LabelledModel& model, const logic::Query& query,
                         std::span<const logic::ExprPtr> limits, bool keeps_order) {
  const auto phase = model.graph.comm().phase(Profile::Phase::graph);
  std::vector<RewardBound> bounds = query.reward_bounds;
  const RewardBound first = bounds[0];
  if (!limits.empty()) bounds[0].limit = limits.back();
  std::vector<BoundedSum> tallies;
  for (auto rest = bounds.begin(); rest != bounds.end();) {
    if (rest->rewards >= 0 && !model.mean_rewards.empty())
      throw AgreedError(InputError(
          rest->limit->at.text(),
          "a reward bound needs one reward for each step, and " + model.mean_rewards,
          "give each action one reward and each state one action, or ask for the mean, R [ C ]"));
    const auto end = std::stable_partition(
        rest, bounds.end(),
        [rewards = rest->rewards](auto& one) { return one.rewards == rewards; });
    tallies.emplace_back(model, std::span(std::exchange(rest, end), end));
  }
  if (!keeps_order) std::ranges::stable_sort(tallies, std::greater{}, &BoundedSum::share_of_a_step);

  RewardUnits units{
      .starts = std::vector<std::optional<std::int64_t>>(std::max<std::size_t>(limits.size(), 1))};
  double layers = 1;
  for (const BoundedSum& tally : tallies) {
    if (tally.counter.top < tally.counter.least) return units;
    layers *= static_cast<double>(tally.counter.top) + 1;
  }
  if (tallies.size() > 1 && layers >= most_units) refuse_layers(layers);
  Budget& budget = units.budget;
  budget.prices.resize(1);
  budget.price_of.assign(model.graph.rows(), 0);
  units.starts.back() = 0;
  for (const BoundedSum& tally : tallies) {
    const bool varies = tally.rewards == first.rewards;
    for (std::size_t point = 0; varies && point + 1 < limits.size(); ++point) {
      const std::int64_t top = units_within(first.relation, fraction_of(limits[point]), tally.unit);
      units.starts[point] =
          top < 0 ? std::nullopt : std::optional((tally.counter.top - top) * budget.layers());
    }
    add_counter(budget, tally);
  }
  return units;
}

}  // namespace dist::markov
