#pragma once

#include <optional>

#include "markov/graph/exchange.hpp"

namespace dist::graph {

// A rank's block of a model, with the means to reach the other blocks.
struct Subdomain {
  const mdp::Block& block;
  Exchange& exchange;

  Group& group() const { return exchange.group(); }
  Comm& comm() const { return group().comm(); }
  const Halo& halo() const { return exchange.halo(); }

  // Consecutive states that read no remote value, so that work on them can overlap an exchange.
  // Both ends are multiples of 4.
  mdp::Indices interior() const {
    if (!block.distribution.empty()) return {};
    const auto states_before = [&](std::int64_t transition) {
      const auto starts_before = [&](Index row) {
        return block.first_transition[row] < transition;
      };
      return static_cast<Index>(std::ranges::partition_point(block.first_row, starts_before) -
                                block.first_row.begin());
    };
    const Index first = (states_before(halo().quiet().begin) + 3) / 4 * 4;
    const Index last = (states_before(halo().quiet().end) - 1) / 4 * 4;
    return first < last ? mdp::Indices{first, last} : mdp::Indices{};
  }

  // Collective. Fills the remote slots of `values`, and calls work(states) for all of the block's
  // states: for the interior while the values travel, and for the others once they have come.
  template <class Values, class Work>
  void share_and_work(Values& values, const Work& work) const {
    const mdp::Indices inner = interior();
    exchange.share(values, [&] {
      if (inner.size() > 0) work(inner);
    });
    if (inner.first > 0) work(mdp::Indices{0, inner.first});
    work(mdp::Indices{inner.last, block.states()});
  }

  // Collective. Follows a pass over the states; see Group::allow_stop().
  void allow_stop() const { group().allow_stop(1 + block.total_states / comm().size()); }

  // Collective. The lowest-numbered state of the whole model that passes the test.
  template <class Test>
  std::optional<Index> first_state_where(const Test& test) const {
    Index state = 0;
    while (state < block.states() && !test(state)) ++state;
    const double first =
        group().min(state < block.states() ? block.first_state + state : mdp::infinity);
    if (first == mdp::infinity) return std::nullopt;
    return static_cast<Index>(first);
  }
};

}  // namespace dist::graph
