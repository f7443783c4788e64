#pragma once

#include <memory>
#include <optional>

#include "base/interval.hpp"
#include "markov/model/implicit/menus.hpp"

namespace dist::markov {

// The costs of the actions on a block's menus: the payoffs, or minus the rewards. An action is
// unavailable where its cost is infinite.
//
// A state's cost is its own part plus that of a list by action. Either all states share one list,
// or each has its own. A list is cut into chunks, and those at its ends that have no available
// action are not stored.
class MenuCosts {
 public:
  static constexpr Index chunk = 16;

  struct Source {
    // A state's payoff for each action. Those that its menu does not offer may be anything.
    std::function<std::span<const double>(Index state)> payoffs_of;
    // If the payoffs are a column plus a row, these may be given too: the first for the block.
    std::span<const double> by_state, by_action;
    // Costs that these follow in a series, whose members then hand on their memory.
    const MenuCosts* earlier = nullptr;
  };
  // A payoff that is neither finite nor the worst infinity, or else a state with no action.
  struct Fault {
    Index state;
    std::optional<Index> action;
  };
  // With a fault, it is of no other use.
  MenuCosts(const Menus& menus, Sense sense, const Source& source);
  MenuCosts(const MenuCosts&) = delete;
  ~MenuCosts();
  const std::optional<Fault>& fault() const { return fault_; }

  // A payoff is this times its cost.
  double sign() const { return sign_; }
  // Of the available actions and terminal states, as if no row were shared.
  std::int64_t transitions() const { return transitions_; }

  // States are numbered over the whole model here, so that a part of the menus can share the costs.
  struct List {
    double own;
    Indices chunks;
    const double* costs;  // by action; it may be read to the end of the last chunk
    const double* least;  // by chunk, and `chunk` more may be read; null for short lists

    double at(Index action) const {
      const bool is_stored = chunks.first <= action / chunk && action / chunk < chunks.last;
      return is_stored ? costs[action] : infinity;
    }
  };
  List list_of(std::int64_t state) const {
    const Stretch& stretch = stretches_[is_shared() ? 0 : state - first_state_];
    return {is_shared() ? by_state_[state - first_state_] : 0, stretch.chunks,
            listed_.data() + stretch.place,
            has_least_ ? least_.data() + stretch.place / chunk : nullptr};
  }
  // Of an action that the state's menu offers.
  double cost(std::int64_t state, Index action) const {
    const List list = list_of(state);
    return list.own + list.at(action);
  }
  bool is_shared() const { return !by_state_.empty(); }

 private:
  struct Stretch {
    Indices chunks;
    std::int64_t place;  // of action 0, were it stored
  };
  struct Spare;
  struct Stored {
    Stretch stretch;
    double transitions;  // NaN if a payoff is faulty
  };

  bool share_one_list(const Menus& menus, const Source& source);
  void store_each_list(const Menus& menus, const Source& source);
  Stored store(std::span<const double> payoffs, std::span<const double> lengths);

  std::shared_ptr<Spare> spare_;
  double sign_;
  std::int64_t first_state_;
  bool has_least_;
  std::int64_t transitions_ = 0;
  std::optional<Fault> fault_;
  Array<double> by_state_, listed_, least_;
  Array<Stretch> stretches_;
};

}  // namespace dist::markov
