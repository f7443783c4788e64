#include "markov/model/generators.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "base/random.hpp"
#include "markov/model/builder.hpp"
#include "markov/model/maze_grid.hpp"

namespace dist::markov {
namespace {

struct Outcome {
  Index next;
  double chance;
};

// Each family has `actions`, `width` (outcomes of an action, before merging), states(), and
// row(state, action, outcomes), which fills in the outcomes and returns the cost.

// Unstructured: ten distinct successors, with chances cut at random from [0, 1].
class Garnet {
 public:
  static constexpr int actions = 10, width = 10;
  static std::int64_t states_for(std::int64_t wanted) { return wanted; }

  explicit Garnet(const Recipe& recipe) : states_(recipe.states), seed_(recipe.seed) {}
  std::int64_t states() const { return states_; }

  double row(Index state, int action, std::span<Outcome, width> outcomes) const {
    Random random(seed_, std::int64_t{state} * actions + action);
    std::array<Index, width> draws{};
    for (Index& draw : draws) draw = static_cast<Index>(random.below(states_ - width + 1));
    std::array<double, width> cuts{};
    for (double& cut : cuts) cut = random.uniform();
    cuts.back() = 1.0;
    std::ranges::sort(draws);
    std::ranges::sort(cuts);
    for (int k = 0; k < width; ++k) {
      outcomes[k] = {draws[k] + k, cuts[k] - (k > 0 ? cuts[k - 1] : 0.0)};
    }
    return random.uniform();
  }

 private:
  std::int64_t states_;
  std::uint64_t seed_;
};

// A slippery walk in a MazeGrid. The last state is the goal.
class Maze {
 public:
  static constexpr int actions = 4, width = 3;
  static std::int64_t states_for(std::int64_t wanted) { return wanted; }

  Maze(const Recipe& recipe, int part, int parts)
      : grid_(std::lround(std::ceil(std::sqrt(static_cast<double>(recipe.states) / 0.8))),
              recipe.seed, part, parts) {}
  std::int64_t states() const { return grid_.states(); }

  double row(Index state, int action, std::span<Outcome, width> outcomes) const {
    const bool at_goal = state == states() - 1;
    const auto towards = [&](int direction) {
      const Index neighbour = grid_.neighbour(state, direction % 4);
      return at_goal || neighbour == MazeGrid::wall ? state : neighbour;
    };
    outcomes[0] = {towards(action), 0.8};
    outcomes[1] = {towards(action + 1), 0.1};
    outcomes[2] = {towards(action + 3), 0.1};
    return at_goal ? 0.0 : 1.0;
  }

 private:
  MazeGrid grid_;
};

// Two stations in tandem, uniformised. An action picks one of three speeds for each.
class Queue {
 public:
  static constexpr int actions = 9, width = 4;
  static std::int64_t states_for(std::int64_t wanted) { return side(wanted) * side(wanted); }

  explicit Queue(const Recipe& recipe)
      : side_(static_cast<Index>(side(recipe.states))),
        arrival_(Random(recipe.seed).uniform(0.9, 1.1)) {}
  std::int64_t states() const { return std::int64_t{side_} * side_; }

  double row(Index state, int action, std::span<Outcome, width> outcomes) const {
    constexpr std::array speeds{0.5, 1.25, 2.0};
    const double first = speeds[action / 3], second = speeds[action % 3];
    const Index x = state / side_, y = state % side_;
    outcomes[0] = {x < side_ - 1 ? state + side_ : state, arrival_};
    outcomes[1] = {x > 0 && y < side_ - 1 ? state - side_ + 1 : state, first};
    outcomes[2] = {y > 0 ? state - 1 : state, second};
    outcomes[3] = {state, 4.0 - first - second};
    return 2.0 * x + y + 8.0 * (first * first + second * second);
  }

 private:
  static std::int64_t side(std::int64_t wanted) {
    return std::llround(std::sqrt(static_cast<double>(wanted)));
  }

  Index side_;
  double arrival_;
};

// Lost sales with a lead time of three periods. A state is three orders on their way, of up to
// seven lots each, and the stock.
class Inventory {
 public:
  static constexpr int actions = 8, width = 12;
  static std::int64_t states_for(std::int64_t wanted) { return pipelines * levels(wanted); }

  explicit Inventory(const Recipe& recipe)
      : levels_(static_cast<Index>(levels(recipe.states))), lot_((levels_ + 27) / 28) {
    const double mean = Random(recipe.seed).uniform(3.5, 4.5);
    demand_chance_[0] = 1.0;
    for (int n = 1; n < width; ++n) demand_chance_[n] = demand_chance_[n - 1] * mean / n;
    const double sum = std::accumulate(demand_chance_.begin(), demand_chance_.end(), 0.0);
    for (double& chance : demand_chance_) chance /= sum;
  }
  std::int64_t states() const { return pipelines * levels_; }

  double row(Index state, int order, std::span<Outcome, width> outcomes) const {
    const Index pipeline = state / levels_, stock = state % levels_;
    const Index next_pipeline = order * actions * actions + pipeline / actions;
    const Index arriving = pipeline % actions * lot_;
    double running_cost = 0;
    for (int n = 0; n < width; ++n) {
      const Index left = stock - 3 * n * lot_ / 4;
      const Index next_stock = std::min(std::max(left, 0) + arriving, levels_ - 1);
      outcomes[n] = {next_pipeline * levels_ + next_stock, demand_chance_[n]};
      running_cost += demand_chance_[n] * (left > 0 ? 0.5 * left : -9.0 * left);
    }
    return running_cost / lot_ + (order > 0 ? 6.0 + order : 0.0);
  }

 private:
  static constexpr std::int64_t pipelines = actions * actions * actions;
  static std::int64_t levels(std::int64_t wanted) {
    return std::max<std::int64_t>((wanted + pipelines / 2) / pipelines, 8);
  }

  Index levels_;
  Index lot_;
  std::array<double, width> demand_chance_{};
};

template <class Kind>
ModelSize size_of(std::int64_t states) {
  return {states, states * Kind::actions, states * Kind::actions * Kind::width};
}

template <class Kind>
Model build_block(const Kind& family, int part, int parts, const std::function<void()>& pause) {
  const Range block = block_of(family.states(), part, parts);
  const auto first_state = static_cast<Index>(block.begin);
  ModelBuilder builder(static_cast<Index>(family.states()), first_state,
                       size_of<Kind>(block.size()), {.normalize = true, .pause = pause});
  std::array<Outcome, Kind::width> outcomes{};
  for (Index state = first_state; state < block.end; ++state) {
    for (int action = 0; action < Kind::actions; ++action) {
      const double cost = family.row(state, action, outcomes);
      for (const auto [next, chance] : outcomes) builder.add_transition(next, chance);
      builder.end_row(action, cost);
    }
    builder.end_state();
  }
  return std::move(builder).finish();
}

// Calls `use` with the family's class as its template argument.
template <class Use>
auto with_family(Family family, const Use& use) {
  if (family == Family::garnet) return use.template operator()<Garnet>();
  if (family == Family::maze) return use.template operator()<Maze>();
  if (family == Family::queue) return use.template operator()<Queue>();
  return use.template operator()<Inventory>();
}

}  // namespace

ModelSize estimate_size(const Recipe& recipe) {
  return with_family(recipe.family,
                     [&]<class Kind>() { return size_of<Kind>(Kind::states_for(recipe.states)); });
}

Model generate(const Recipe& recipe, int part, int parts, const std::function<void()>& pause) {
  return with_family(recipe.family, [&]<class Kind>() {
    if constexpr (std::is_same_v<Kind, Maze>) {
      return build_block(Maze(recipe, part, parts), part, parts, pause);
    } else {
      return build_block(Kind(recipe), part, parts, pause);
    }
  });
}

}  // namespace dist::markov
