#pragma once

#include <functional>

#include "base/lists.hpp"
#include "markov/model/implicit/kronecker.hpp"

namespace dist::markov {

// The transitions of a block in which a choice is followed by a shock. A state's menu gives each
// action its distribution, which is a row of the shock. States with equal menus share one.
class Menus {
 public:
  static constexpr Index none = -1;

  struct Source {
    // Gives each action of a state a number,
    std::function<void(Index state, std::span<std::int64_t>)> numbers_of;
    // and replaces these by rows of the shock, or by Kronecker::no_row.
    std::function<void(std::span<std::int64_t>)> to_rows = [](std::span<std::int64_t>) {};
  };
  // `terminal` is for each of the states, or empty.
  Menus(const Kronecker& shock, Index actions, Range states, const std::vector<bool>& terminal,
        const Source& source);
  // Some of the states, of which more may be terminal.
  Menus part(Range states, std::vector<bool> terminal = {}) const;

  const Kronecker& shock() const { return shock_; }
  Index actions() const { return actions_; }
  Range range() const { return range_; }
  Index size() const { return static_cast<Index>(distributions_.size() / actions_); }

  // From here on, states count from the block's first.
  bool is_terminal(Index state) const { return menu_of_[state] == none; }
  std::span<const Index> terminal_states() const { return states_[size()]; }
  std::span<const Index> states_of(Index menu) const { return states_[menu]; }
  // For each action, or `none` if the menu does not offer it.
  std::span<const Index> distributions_of(Index menu) const {
    return std::span(distributions_).subspan(std::int64_t{menu} * actions_, actions_);
  }
  Index distribution(Index state, Index action) const {
    return is_terminal(state) ? none : distributions_of(menu_of_[state])[action];
  }
  Index length_of(Index distribution) const { return lengths_[distribution]; }

 private:
  Kronecker collect(const Kronecker& shock, const std::vector<bool>& terminal,
                    const Source& source);

  Index actions_;
  Range range_;
  Array<Index> menu_of_, distributions_;
  Kronecker shock_;
  std::vector<Index> lengths_;
  Lists<Index> states_;  // of each menu, and then the terminal ones
};

}  // namespace dist::markov
