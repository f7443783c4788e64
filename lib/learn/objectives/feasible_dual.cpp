#include "learn/objectives/feasible_dual.hpp"

#include <numeric>

namespace dist::learn {
namespace {

// balance_flows() takes the square of the class count in memory, and its cube in time.
constexpr std::size_t most_classes_for_flows = 256;

// The stationary vector of a Markov chain with these rates between its states, by the elimination
// of Grassmann, Taksar and Heyman, which never subtracts. Empty if the chain is reducible.
std::vector<double> stationary_vector(std::vector<double> rates, std::size_t states) {
  const auto rate = [&](std::size_t from, std::size_t to) -> double& {
    return rates[from * states + to];
  };
  for (std::size_t last = states - 1; last > 0; --last) {
    const double out = std::reduce(&rate(last, 0), &rate(last, last));
    if (!(out > 0)) return {};
    for (std::size_t from = 0; from < last; ++from) {
      const double via = rate(from, last) /= out;
      for (std::size_t to = 0; to < last; ++to) rate(from, to) += via * rate(last, to);
    }
  }
  std::vector<double> mass(states);
  mass[0] = 1;
  for (std::size_t to = 1; to < states; ++to) {
    for (std::size_t from = 0; from < to; ++from) mass[to] += mass[from] * rate(from, to);
  }
  return mass;
}

}  // namespace

FeasibleDual::FeasibleDual(const Setting& setting, std::span<const double> slopes)
    : setting_(setting),
      slopes_(slopes),
      is_by_sign_(setting.problem.loss->labels() != Labels::classes) {
  const std::size_t outputs = setting.problem.outputs;
  if (is_by_sign_) {
    balance_signs();
  } else if (outputs > most_classes_for_flows || !balance_flows()) {
    mix_with_prior();
  }
}

void FeasibleDual::slopes_of(std::int64_t row, std::span<double> feasible) const {
  if (is_by_sign_) {
    for (std::size_t k = 0; k < feasible.size(); ++k) {
      const double slope = slopes_[row * feasible.size() + k];
      feasible[k] = slope * factors_[2 * k + (slope > 0 ? 1 : 0)];
    }
    return;
  }
  const auto target = static_cast<std::size_t>(setting_.examples.targets[row]);
  double wrong = 0;
  for (std::size_t k = 0; k < feasible.size(); ++k) {
    if (k == target) continue;
    feasible[k] = factors_[target] * slopes_[row * feasible.size() + k];
    if (!added_.empty()) feasible[k] += added_[k];
    wrong += feasible[k];
  }
  feasible[target] = -wrong;
}

// Scales down the slopes of whichever sign outweighs the other. A loss that is bounded below can
// have any slope between one of its own and 0.
void FeasibleDual::balance_signs() {
  const std::size_t outputs = setting_.problem.outputs;
  std::vector<double> sizes(2 * outputs);
  for (std::int64_t i = 0; i < setting_.examples.size(); ++i) {
    for (std::size_t k = 0; k < outputs; ++k) {
      const double slope = slopes_[i * outputs + k];
      sizes[2 * k + (slope > 0 ? 1 : 0)] += setting_.examples.weight(i) * std::abs(slope);
    }
  }
  setting_.ranks.sum(sizes);
  factors_.resize(sizes.size());
  for (std::size_t at = 0; at < sizes.size(); ++at) {
    factors_[at] = sizes[at] > sizes[at ^ 1] ? sizes[at ^ 1] / sizes[at] : 1;
  }
}

// The probability that the rows of class y give to class k is a flow from y to k. The slopes add
// up to 0 when each class's inflow equals its outflow, so the factors are the stationary vector of
// the chain with these flows as rates.
bool FeasibleDual::balance_flows() {
  const Examples& examples = setting_.examples;
  const std::size_t classes = setting_.problem.outputs;
  std::vector<double> flows(classes * classes);
  std::vector<double> most_wrong(classes);
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    const auto target = static_cast<std::size_t>(examples.targets[i]);
    const double* slopes = &slopes_[i * classes];
    for (std::size_t k = 0; k < classes; ++k) {
      flows[target * classes + k] += examples.weight(i) * slopes[k];
    }
    most_wrong[target] = std::max(most_wrong[target], -slopes[target]);
  }
  setting_.ranks.sum(flows);
  setting_.ranks.max(most_wrong);
  factors_ = stationary_vector(flows, classes);
  if (factors_.empty()) return false;

  // Any multiple balances the flows. Take the one that keeps their total, as far as no row's
  // wrong classes get a probability above 1.
  double before = 0;
  double after = 0;
  double largest = 0;
  for (std::size_t k = 0; k < classes; ++k) {
    before -= flows[k * classes + k];
    after -= flows[k * classes + k] * factors_[k];
    largest = std::max(largest, most_wrong[k] * factors_[k]);
  }
  const double divisor = std::max(after / before, largest);
  for (double& factor : factors_) factor /= divisor;
  return divisor > 0 && std::isfinite(divisor);
}

// Replaces the share `mix` of every row's probabilities by one distribution, which makes up for
// what each class has too much or too little. This always works, and gives a looser bound.
void FeasibleDual::mix_with_prior() {
  const Examples& examples = setting_.examples;
  const std::size_t classes = setting_.problem.outputs;
  std::vector<double> prior(classes);
  std::vector<double> excess(classes);
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    const double share = examples.weight(i) / static_cast<double>(setting_.problem.rows);
    prior[static_cast<std::size_t>(examples.targets[i])] += share;
    for (std::size_t k = 0; k < classes; ++k) excess[k] += share * slopes_[i * classes + k];
  }
  setting_.ranks.sum(prior);
  setting_.ranks.sum(excess);
  double odds = 0;
  for (std::size_t k = 0; k < classes; ++k) odds = std::max(odds, excess[k] / prior[k]);
  const double mix = odds / (1 + odds);
  factors_.assign(classes, 1 - mix);
  for (std::size_t k = 0; k < classes; ++k) {
    added_.push_back(std::max(mix * prior[k] - (1 - mix) * excess[k], 0.0));
  }
}

}  // namespace dist::learn
