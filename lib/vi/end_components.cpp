#include "vi/end_components.hpp"

#include "core/random.hpp"

namespace dist::vi {
namespace {

using Direction = Digraph::Direction;

// A state's number behind 20 random bits, all exact in a double. With random labels, a long chain
// of sets falls apart in a logarithmic number of rounds.
double label_of(Index state) {
  return static_cast<double>((scramble(state) >> 44 << 32) | static_cast<std::uint64_t>(state));
}
Index state_of(double label) { return static_cast<Index>(static_cast<std::uint64_t>(label) & ~0U); }

// Strikes out candidate rows until those left form strongly connected sets that none of them
// leaves.
class Refinement {
 public:
  explicit Refinement(Exchange& exchange)
      : exchange_(exchange),
        model_(exchange.model()),
        inside_(model_.rows()),
        rows_inside_(model_.states(), 0) {
    for (Index state = 0; state < model_.states(); ++state) {
      labels_.push_back(label_of(model_.first_state + state));
      for (Index row = model_.first_row[state]; row < model_.first_row[state + 1]; ++row) {
        inside_[row] = model_.payoff[row] == 0 && !is_self_loop(exchange, state, row);
        rows_inside_[state] += static_cast<Index>(inside_[row]);
      }
    }
  }

  EndComponents run() && {
    std::vector<double> least;
    for (bool struck = true; struck;) {
      strike_rows_into_dead_ends();
      // States of one set reach the same states, and are reached by the same.
      least = graph(Direction::to_predecessors).least_labels(labels_);
      struck = strike_rows_between(least);
      struck |= strike_rows_between(graph(Direction::to_successors).least_labels(labels_));
    }
    EndComponents components{.inside = std::move(inside_)};
    for (Index state = 0; state < model_.states(); ++state) {
      components.leader.push_back(rows_inside_[state] > 0 ? state_of(least[state])
                                                          : EndComponents::none);
    }
    return components;
  }

 private:
  Digraph graph(Direction direction) {
    return {exchange_, transitions_where(exchange_, [&](Index, Index row) { return inside_[row]; }),
            direction};
  }

  void strike(Index state, Index row) {
    inside_[row] = false;
    --rows_inside_[state];
  }

  // A state without rows dooms those that lead to it, and so on, all in one flood.
  void strike_rows_into_dead_ends() {
    constexpr Index no_row = -1;
    std::vector<Digraph::Note> dead_ends;
    for (Index state = 0; state < model_.states(); ++state) {
      if (rows_inside_[state] == 0) dead_ends.push_back({state, no_row, 0});
    }
    graph(Direction::to_predecessors)
        .flood(std::move(dead_ends), [&](const Digraph::Note& note) -> std::optional<double> {
          if (note.row == no_row) return 0;
          if (!inside_[note.row]) return std::nullopt;
          strike(note.state, note.row);
          return rows_inside_[note.state] == 0 ? std::optional{0.0} : std::nullopt;
        });
  }

  // Returns whether any rank had a row that leads to a state of another colour.
  bool strike_rows_between(const std::vector<double>& colours) {
    Scratch<double> by_slot(exchange_.slots().count);
    std::ranges::copy(colours, by_slot.begin() + exchange_.slots().first_own);
    exchange_.share(by_slot);
    bool struck = false;
    for (Index state = 0; state < model_.states(); ++state) {
      for (Index row = model_.first_row[state]; row < model_.first_row[state + 1]; ++row) {
        for (Index k = model_.first_transition[row];
             inside_[row] && k < model_.first_transition[row + 1]; ++k) {
          if (by_slot[model_.next_state[k]] == colours[state]) continue;
          strike(state, row);
          struck = true;
        }
      }
    }
    return exchange_.max(struck ? 1 : 0) > 0;
  }

  Exchange& exchange_;
  const mdp::Model& model_;
  std::vector<bool> inside_;
  std::vector<Index> rows_inside_;
  std::vector<double> labels_;
};

}  // namespace

EndComponents find_free_end_components(Exchange& exchange) { return Refinement(exchange).run(); }

bool is_self_loop(const Exchange& exchange, Index state, Index row) {
  const mdp::Model& model = exchange.model();
  const Index first = model.first_transition[row];
  return model.first_transition[row + 1] == first + 1 &&
         model.next_state[first] == exchange.slots().first_own + state;
}

}  // namespace dist::vi
