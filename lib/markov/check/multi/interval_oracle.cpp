// The solver takes no negative cost. So a gain becomes regrets: with U near its greatest value from
// each state, a row loses U here, less its gain and the mean of U after it. Along any run that
// ends, gains and regrets add up to U at the start.

#include <numeric>

#include "markov/check/multi/chain.hpp"
#include "markov/check/multi/oracle.hpp"
#include "markov/graph/end_components.hpp"
#include "markov/solve/solve_equations.hpp"

namespace dist::markov::multi {
namespace {

class IntervalOracle : public Oracle {
 public:
  IntervalOracle(const Flow& flow, std::span<const Aim> aims, SolverContext& context,
                 bool keeps_policies)
      : flow_(flow),
        graph_(flow.graph()),
        aims_(aims),
        context_(context),
        keeps_policies_(keeps_policies),
        values_(graph_.slots.count, exactly(0)),
        regrets_(aims.size()),
        sums_(aims.size(), std::vector(graph_.states(), exactly(0))) {
    context_.allows_absolute_bounds = true;
    context_.has_used_margin = context_.has_needed_factors = false;
    for (const Aim& aim : aims) {
      const std::size_t k = amounts_.size();
      amounts_.push_back(flow.amounts(aim));
      least_.push_back(aim.cost_of(aim.is_gain ? find_regrets(k) : 0));
    }
  }

  IntervalOracle(const IntervalOracle&) = delete;
  ~IntervalOracle() override { context_.is_repeating = false; }

  const Figures& least() const override { return least_; }

  mpq_class solve(const Figures& weights) override {
    graph_.allow_stop();
    const mpq_class scale = std::ranges::max(weights);
    costs_.assign(graph_.rows(), 0.0);
    mpq_class bound;
    std::vector<double> scaled;
    for (std::size_t k = 0; k < aims_.size(); ++k) {
      bound += weights[k] * least_[k];
      const double weight =
          scaled.emplace_back(mpq_class(weights[k] / scale).get_d());  // rounds down
      const std::vector<double>& losses = aims_[k].is_gain ? regrets_[k] : amounts_[k];
      for (Index row = 0; weight > 0 && row < graph_.rows(); ++row)
        costs_[row] += weight * losses[row];
    }
    // A cycle whose costs vanish beside the values stalls the solver, and a free one does not. A
    // cost that has underflowed might have been rounded up.
    const double negligible = std::max(16 * context_.rounding * least_known_loss(scaled), 1e-290);
    for (double& cost : costs_) cost = cost < negligible ? 0 : std::min(cost, largest_low);
    policy_.assign(graph_.first_row.begin(), graph_.first_row.end() - 1);
    solve_for({.maximize = false, .staying = infinity}, costs_, values_, policy_);
    context_.is_repeating = true;
    const double rounding = 0x1p-52 * static_cast<double>(aims_.size() + 2);
    bound += scale * mpq_class(flow_.at_start(values_).low * (1 - rounding));
    return bound;
  }

  std::optional<Column> column() override {
    settle_early(policy_);
    const Chain chain(flow_, policy_);
    Column column;
    for (std::size_t k = 0; k < aims_.size(); ++k) {
      const Aim& aim = aims_[k];
      const Bounds sum =
          aim.allows_no_amount() ? exactly(0) : chain.evaluate(amounts_[k], sums_[k], context_);
      const double amount = aim.is_gain ? sum.low : sum.high;
      if (!std::isfinite(amount)) return std::nullopt;
      column.costs.push_back(aim.cost_of(aim.is_probability() ? std::min(amount, 1.0) : amount));
    }
    std::vector<double>& losses = known_losses_.emplace_back();
    for (std::size_t k = 0; k < aims_.size(); ++k)
      losses.push_back(mpq_class(column.costs[k] - least_[k]).get_d());
    if (keeps_policies_) column.policy = policy_;
    return column;
  }

  bool sharpen() override {
    constexpr double factor = 64;
    if (!graph_.group().any(context_.has_used_margin) || context_.margin <= 4 * context_.rounding)
      return false;
    context_.allows_absolute_bounds = false;
    context_.margin /= factor;
    return true;
  }

 private:
  // What `values` holds is the first guess.
  void solve_for(const Objective& objective, std::span<const double> rewards,
                 std::span<Bounds> values, std::span<Index> policy = {}) {
    for (const Index state : graph_.all_states())
      values[state] = flow_.is_end(state) ? exactly(0) : open_with(values[state]);
    solve_equations({graph_, objective, values, rewards, 0, policy}, context_);
  }

  // Of the columns so far; 0 before the first.
  double least_known_loss(std::span<const double> weights) const {
    double least = known_losses_.empty() ? 0 : infinity;
    for (const std::vector<double>& losses : known_losses_)
      least =
          std::min(least, std::inner_product(losses.begin(), losses.end(), weights.begin(), 0.0));
    return least;
  }

  // Among equally good rows, one to an end needs the least memory, and wastes nothing.
  void settle_early(std::span<Index> policy) const {
    for (const Index state : graph_.all_states()) {
      double least = values_[state].high;
      for (const Index row : flow_.is_end(state) ? Indices{} : graph_.rows_of(state)) {
        if (flow_.step_of(row).memory == 0) break;
        if (costs_[row] > least) continue;
        least = costs_[row];
        policy[state] = row;
      }
    }
  }

  // For each slot, a U that is the same throughout each end component.
  std::vector<double> greatest_gains(std::size_t k) {
    std::vector<Bounds> values(graph_.slots.count, exactly(0));
    if (graph_.group().any(std::ranges::count(amounts_[k], infinity) > 0)) refuse_infinite(k);
    solve_for({}, amounts_[k], values);
    std::vector<double> gains(graph_.states());
    for (const Index state : graph_.all_states()) gains[state] = -values[state].high;
    if (graph_.group().any(std::ranges::count(gains, -infinity) > 0)) refuse_infinite(k);
    if (!circles_) circles_ = find_end_components(graph_, [](Index) { return true; }).inside;
    gains = BackwardSearch(graph_, [&](Index, Index row) -> bool {
              return (*circles_)[row];
            }).least_reached(gains);
    for (double& gain : gains) gain = -gain;
    graph_.layout->share(gains);
    return gains;
  }

  // Returns a bound on the gain plus the regrets of any policy. The regrets are rounded down, but
  // not below 0, and the bound covers the most that this can add to a run.
  mpq_class find_regrets(std::size_t k) {
    const std::vector<double> gains = greatest_gains(k);
    std::vector<double> raised(graph_.rows());
    regrets_[k].resize(graph_.rows());
    for (const Index state : graph_.all_states()) {
      for (const Index row : graph_.rows_of(state)) {
        double regret = -amounts_[k][row], error = 2 * context_.rounding * amounts_[k][row];
        graph_.for_each_transition(row, [&](Index next, double chance) {
          const double fall = gains[state] - gains[next];
          if (fall == 0) return;
          regret += chance * fall;
          error += (2 * context_.rounding * chance + underflow) * std::abs(fall) + underflow;
        });
        regrets_[k][row] = std::max(regret - error, 0.0);
        raised[row] = std::max(error - regret, 0.0);
      }
    }
    std::vector<Bounds> added(graph_.slots.count, exactly(0));
    if (graph_.group().any(std::ranges::any_of(raised, [](double x) { return x > 0; })))
      solve_for({}, raised, added);
    const double most_added = flow_.at_start(added).high;
    if (most_added == infinity) refuse_infinite(k);
    return mpq_class(graph_.group().max(flow_.start().empty() ? 0 : gains[0])) + most_added;
  }

  [[noreturn]] void refuse_infinite(std::size_t k) const {
    throw AgreedError(
        InputError(aims_[k].expr->at.text(),
                   "infinite maximal rewards within multi are not supported, and some policy makes "
                   "this one infinite",
                   aims_[k].formula == 0
                       ? "bound its steps, as in R [ C<=100 ], or let the rewards end in the model"
                       : "bound its steps, as in R [ C<=100 ], or ask for R [ C ] of a model "
                         "whose rewards end"));
  }

  const Flow& flow_;
  const Block& graph_;
  std::span<const Aim> aims_;
  SolverContext& context_;
  bool keeps_policies_;
  std::vector<Bounds> values_;  // of the latest weights
  std::vector<double> costs_;
  std::vector<Index> policy_;
  std::vector<std::vector<double>> amounts_, regrets_;  // for each aim and row
  std::vector<std::vector<Bounds>> sums_;               // for each aim and state, as last found
  Figures least_;
  std::vector<std::vector<double>> known_losses_;  // for each column: its costs above those
  std::optional<std::vector<bool>> circles_;       // the rows within end components
};

}  // namespace

std::unique_ptr<Oracle> interval_oracle(const Flow& flow, std::span<const Aim> aims,
                                        SolverContext& context, bool keeps_policies) {
  return std::make_unique<IntervalOracle>(flow, aims, context, keeps_policies);
}

}  // namespace dist::markov::multi
