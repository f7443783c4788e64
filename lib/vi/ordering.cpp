#include "vi/ordering.hpp"

#include <cmath>

#include "mdp/in_place.hpp"
#include "vi/digraph.hpp"

namespace dist::vi {
namespace {

// Each row's likeliest step to another state: far fewer edges than transitions, and those that
// the order should follow.
Buffer<Digraph::Transition> likeliest_transitions(const mdp::Model& model, mdp::Slots slots) {
  Buffer<Digraph::Transition> likeliest(model.rows() + std::size_t{1});
  std::size_t count = 0;
  for (Index state = 0; state < model.states(); ++state) {
    const Index self = slots.first_own + state;
    Index last = self;
    for (Index row = model.first_row[state]; row < model.first_row[state + 1]; ++row) {
      Index best = self;
      double best_chance = 0;
      for (Index k = model.first_transition[row]; k < model.first_transition[row + 1]; ++k) {
        const Index next = model.next_state[k];
        const double chance = next == self ? 0.0 : model.probability[k];
        best = chance > best_chance ? next : best;
        best_chance = std::max(best_chance, chance);
      }
      likeliest[count] = {state, row, best};
      count += static_cast<std::size_t>(best != self && best != last);
      last = best;
    }
  }
  likeliest.resize(count);
  return likeliest;
}

class Ordering {
 public:
  Ordering(Iterate& iterate, bool estimate_values)
      : iterate_(iterate),
        exchange_(iterate.exchange()),
        model_(exchange_.model()),
        estimate_values_(estimate_values),
        can_stop_(iterate.criterion() == Criterion::total),
        // Without a discount, an estimate of the bias still needs a horizon.
        discount_(iterate.criterion() == Criterion::average ? 1 - 1e-5 : iterate.discount()),
        graph_(exchange_,
               can_stop_ ? all_transitions(exchange_)
                         : likeliest_transitions(model_, exchange_.slots()),
               Digraph::Direction::to_predecessors),
        placed_(model_.states(), 0) {
    order_.reserve(model_.states());
  }

  Buffer<Index> run() && {
    std::vector<Index> absorbing;
    for (Index state = 0; state < model_.states(); ++state) {
      if (mdp::is_absorbing(model_, exchange_.slots(), state)) absorbing.push_back(state);
    }
    if (estimate_values_) {
      std::ranges::fill(iterate_.values(), std::nan(""));
      exchange_.share(iterate_.slots());
      estimate(absorbing);
    }

    if (can_stop_) {
      place_from([&](Index state) { return has_empty_row(state); });
      return std::move(order_);
    }
    // Not every state can reach the cheapest. Each later wave starts from the cheapest that is
    // left.
    constexpr int waves = 8;
    for (int wave = 0; wave < waves && !all_placed(); ++wave) {
      double cheapest = mdp::infinity;
      for (Index state = 0; state < model_.states(); ++state) {
        if (placed_[state] == 0) cheapest = std::min(cheapest, mdp::least_cost(model_, state));
      }
      cheapest = exchange_.min(cheapest);
      place_from([&](Index state) {
        return mdp::least_cost(model_, state) == cheapest ||
               (wave == 1 && mdp::is_absorbing(model_, exchange_.slots(), state));
      });
    }
    if (!all_placed()) place_from([](Index) { return true; });
    return std::move(order_);
  }

 private:
  bool has_empty_row(Index state) const {
    for (Index row = model_.first_row[state]; row < model_.first_row[state + 1]; ++row) {
      if (model_.first_transition[row] == model_.first_transition[row + 1]) return true;
    }
    return false;
  }

  bool all_placed() { return exchange_.max(model_.states() - std::ssize(order_)) == 0; }

  void estimate(std::span<const Index> states) {
    mdp::sweep_in_place(model_, exchange_.slots(), states, discount_, iterate_.surcharge(),
                        iterate_.slots());
    exchange_.share(iterate_.slots());
  }

  template <class IsSeed>
  void place_from(const IsSeed& is_seed) {
    std::vector<Digraph::Note> seeds;
    for (Index state = 0; state < model_.states(); ++state) {
      if (placed_[state] == 0 && is_seed(state)) seeds.push_back({state, 0, 0});
    }
    std::size_t estimated = order_.size();
    graph_.flood(
        std::move(seeds),
        [&](const Digraph::Note& note) -> std::optional<double> {
          if (placed_[note.state] != 0) return std::nullopt;
          placed_[note.state] = 1;
          order_.push_back(note.state);
          return note.value + 1;  // the depth
        },
        [&] {
          if (estimate_values_) estimate(std::span{order_}.subspan(estimated));
          estimated = order_.size();
        });
  }

  Iterate& iterate_;
  Exchange& exchange_;
  const mdp::Model& model_;
  bool estimate_values_;
  bool can_stop_;
  double discount_;
  Digraph graph_;
  Buffer<std::uint8_t> placed_;
  Buffer<Index> order_;
};

}  // namespace

Buffer<Index> order_states(Iterate& iterate, bool estimate_values) {
  return Ordering(iterate, estimate_values).run();
}

}  // namespace dist::vi
