// A small residual does not show that a distribution is right: where the chain has two wells, and
// crosses between them less often than float64 can see, any split of the mass is in balance. So
// every answer is found from two starts, and counts only if they agree.

#include "markov/solve/long_run/stationary.hpp"

#include <numeric>

#include "markov/solve/linear/visits.hpp"
#include "markov/solve/long_run/balance.hpp"

namespace dist::markov {
namespace {

// Operations an entry, for a chain that is narrow enough to be eliminated in downwind order.
constexpr double narrow_work = 100;
// Operations in all, for one that is small enough to be eliminated however it fills in.
constexpr double small_work = 3e8;
// Below this many an entry, that mostly fails, and sweeps come first.
constexpr double promising_work = 4000;

using Spread = Recurrence::Spread;

class Search {
 public:
  Search(const Block& block, std::span<const double> shares, std::vector<double> start,
         const linear::Thresholds& thresholds)
      : group_(block.group()),
        first_state_(block.first_state),
        states_(block.total_states),
        thresholds_(thresholds),
        chain_(linear::system_of(block, shares, 1, linear::Visits::leak, 0)),
        size_(group_.sum(chain_.rows() + static_cast<double>(chain_.entries()))),
        start_(std::move(start)),
        // The starts differ by about a state's share, of the mass or of the flow, at the least.
        tolerance_(std::min(1e-8, 1e-2 / states_)),
        visits_(group_, chain_, thresholds),
        balance_(group_, chain_) {}

  bool settle() {
    const double work = small_work / size_;
    const bool is_small = work >= promising_work;
    if (may_eliminate() && (is_small ? visits_.eliminate_in_fill_order(work)
                                     : visits_.eliminate_downwind(narrow_work)))
      return by_factors();
    const bool has_started = start_iterations(Spread::flow);
    const auto agrees = [&] { return balance_.are_alike(tolerance_); };
    if (has_started && balance_.sweep(recurrence(), tolerance_) && agrees()) return true;
    if (may_gather() && visits_.dissect(thresholds_.dissection_work)) return by_factors();
    if (has_started && balance_.iterate_inversely(recurrence(), tolerance_, thresholds_) &&
        agrees())
      return true;
    return ((!is_small && work > narrow_work && may_eliminate() &&
             visits_.eliminate_in_fill_order(work)) ||
            visits_.dissect(thresholds_.last_resort_work)) &&
           by_factors();
  }

  std::vector<double> guess() {
    if (may_eliminate() && visits_.eliminate_downwind(narrow_work))
      return visits_.shares_from(start_);
    if (start_iterations(Spread::mass) && !balance_.sweep(recurrence(), infinity))
      balance_.iterate_inversely(recurrence(), infinity, thresholds_);
    return side(&Bounds::low);
  }

  Stationary result(bool has_converged) {
    return {has_converged, side(&Bounds::low), balance_.residual()};
  }

 private:
  bool may_gather() const {
    return group_.comm().size() == 1 || size_ <= thresholds_.most_gathered_chain;
  }
  bool may_eliminate() const { return thresholds_.elimination_work > 0 && may_gather(); }

  Recurrence& recurrence() {
    if (!recurrence_) recurrence_.emplace(group_, chain_);
    return *recurrence_;
  }

  std::vector<double> side(double Bounds::* which) {
    std::vector<double> shares;
    shares.reserve(start_.size());
    for (const Bounds& both : balance_.shares()) shares.push_back(both.*which);
    return shares;
  }

  bool agree_from(const std::vector<double>& first, const std::vector<double>& second) {
    const std::vector<double> low = visits_.shares_from(first), high = visits_.shares_from(second);
    for (std::size_t state = 0; Bounds & both : balance_.shares()) {
      both = {low[state], high[state]};
      ++state;
    }
    return balance_.are_alike(tolerance_);
  }

  // If a start with mass everywhere has the same limit, the classes need not be found.
  bool by_factors() {
    std::vector<double> other(start_.size());
    for (Index state = 0; state < chain_.rows(); ++state)
      other[state] = uneven_weight(first_state_ + state) / (2 * states_);
    const double rest = 1 - group_.sum(std::reduce(other.begin(), other.end()));
    if (first_state_ == 0 && !other.empty()) other[0] += rest;
    if (agree_from(start_, other)) return true;
    if (!recurrence().weigh(side(&Bounds::low), tolerance_)) return false;
    recurrence().start(balance_.shares(), Spread::mass);
    return agree_from(side(&Bounds::low), side(&Bounds::high));
  }

  bool start_iterations(Spread spread) {
    if (!recurrence().weigh(start_, 0) && !weigh_by_visits()) return false;
    recurrence().start(balance_.shares(), spread);
    return true;
  }

  // The chance of ending in a state is its visits in a chain that stops on reaching a class.
  bool weigh_by_visits() {
    linear::System until_closed;
    for (Index state = 0; state < chain_.rows(); ++state) {
      const bool is_transient = recurrence().is_transient(state);
      for (const Index k : is_transient ? chain_.entries_of(state) : Indices{})
        until_closed.add(chain_.column[k], chain_.weight[k]);
      until_closed.end_row(0);
    }
    auto [visits, error] = expected_visits(group_, std::move(until_closed), start_, thresholds_);
    for (Index state = 0; state < chain_.rows(); ++state) {
      if (recurrence().is_transient(state)) visits[state] = 0;
    }
    return error <= tolerance_ && recurrence().weigh(visits, 0);
  }

  Group& group_;
  Index first_state_;
  double states_;
  const linear::Thresholds& thresholds_;
  linear::System chain_;
  double size_;
  std::vector<double> start_;
  double tolerance_;
  linear::Visits visits_;
  Balance balance_;
  std::optional<Recurrence> recurrence_;
};

}  // namespace

Stationary stationary(const Block& block, std::span<const double> shares, std::vector<double> start,
                      const linear::Thresholds& thresholds) {
  Search search(block, shares, std::move(start), thresholds);
  return search.result(search.settle());
}

std::vector<double> likely_states(const Block& chain, const linear::Thresholds& thresholds) {
  return Search(chain, std::vector(chain.rows(), 1.0),
                std::vector(chain.states(), 1.0 / chain.total_states), thresholds)
      .guess();
}

}  // namespace dist::markov
