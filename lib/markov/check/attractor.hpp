#pragma once

#include "markov/check/flood.hpp"

namespace dist::check {

// The states that are drawn to some rows: a row is hit if it is a seed or may lead to a found
// state, and a state is found once some, or all, of its rows are hit.
struct Attractor {
  std::vector<std::uint8_t> is_found;  // for each slot
  std::vector<std::uint8_t> is_hit;    // for each row; complete only for states that are not found
  std::vector<Index> last_row;         // for each found state: the row that made it so
  std::vector<Index> order;            // of the found states
  std::vector<std::size_t> round_ends;
};

// Searches in one graph, against the direction of its transitions.
class Attractors {
 public:
  enum class Rows { some, all };

  Attractors(Comm& comm, const Graph& graph, Effort& effort)
      : graph_(graph), flood_(comm, graph, effort), rows_into_(graph.slots(), [&](const auto& add) {
          for (Index state = 0; state < graph.states(); ++state) {
            for (const Index row : graph.rows_of(state)) {
              for (const Index next : graph.successors_of_row(row)) add(next, {state, row});
            }
          }
        }) {}

  const Flood& flood() const { return flood_; }

  // Collective. Takes is_seed(state, row). Rows that fail is_usable(row) are never hit.
  template <class IsSeed, class IsUsable>
  Attractor find(Rows needed, const IsSeed& is_seed, const IsUsable& is_usable) const {
    Attractor found{.is_found = std::vector<std::uint8_t>(graph_.slots()),
                    .is_hit = std::vector<std::uint8_t>(graph_.rows()),
                    .last_row = std::vector<Index>(graph_.states())};
    found.order.reserve(graph_.states());
    std::vector<Index> missing(graph_.states());
    const auto hit = [&](Index state, Index row) {
      if (found.is_found[state] != 0 || found.is_hit[row] != 0 || !is_usable(row)) return;
      found.is_hit[row] = 1;
      if (--missing[state] > 0) return;
      found.is_found[state] = 1;
      found.last_row[state] = row;
      found.order.push_back(state);
    };
    for (Index state = 0; state < graph_.states(); ++state) {
      missing[state] = needed == Rows::all ? graph_.rows_of(state).size() : 1;
      for (const Index row : graph_.rows_of(state)) {
        if (is_seed(state, row)) hit(state, row);
      }
    }
    found.round_ends = flood_.run(found.order, std::span{found.is_found}, rows_into_,
                                  [&](Index, Arc arc) { hit(arc.state, arc.row); });
    return found;
  }

  template <class IsSeed>
  Attractor find(Rows needed, const IsSeed& is_seed) const {
    return find(needed, is_seed, [](Index) { return true; });
  }

 private:
  struct Arc {
    Index state, row;
  };

  const Graph& graph_;
  Flood flood_;
  Lists<Arc> rows_into_;
};

}  // namespace dist::check
