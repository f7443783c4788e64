#include "markov/solve/transient/stepper.hpp"

#include <numeric>

#include "markov/solve/bellman/intervals.hpp"
#include "markov/solve/transient/cone.hpp"

namespace dist::markov {

Stepper::Stepper(const Equations& equations, std::span<const std::uint8_t> is_held,
                 const Horizon& horizon, double rounding, std::int64_t& taken)
    : equations_(equations),
      is_held_(is_held),
      horizon_(horizon),
      rounding_(rounding),
      taken_(taken),
      kernel_(equations.rewards.empty() && equations.uniform_reward == 0 ? choose_kernel<false>()
                                                                         : choose_kernel<true>()),
      tiles_(equations.graph.states() / tile + 1),
      most_transitions_(
          static_cast<std::int64_t>(equations.graph.group().max(equations.graph.transitions()))),
      is_awake_(tiles_ / 64 + 1),
      results_(static_cast<std::size_t>(tiles_) * tile),
      ghosts_(equations.graph.slots.count - equations.graph.states(), open_value) {
  if (horizon.states) find_distances(*horizon.states);
  wake_all();
}

Indices Stepper::states_of(Index number) const {
  const Index first = number * tile;
  return {first, first + std::min(tile, equations_.graph.states() - first)};
}

void Stepper::find_distances(std::span<const Index> wanted) {
  const Cone cone = cone_from(wanted, equations_, is_held_, horizon_.steps);
  period_ = std::gcd(cone.period, horizon_.stride);
  if (period_ == 0) period_ = std::numeric_limits<std::int64_t>::max();
  distances_.resize(tiles_);
  for (const Index state : equations_.graph.all_states()) {
    const Index distance = cone.distance[state];
    if (distance == Cone::outside) continue;
    Distances& of_tile = distances_[state / tile];
    of_tile = {std::min(of_tile.least, distance), of_tile.residues | residue_of(distance)};
  }
}

void Stepper::find_readers() {
  const Block& graph = equations_.graph;
  const Index keys = graph.slots.count / tile + 1;
  readers_.emplace(keys, [&](const auto& add) {
    std::vector<Index> last_reader(keys, -1);
    for (const Index state : graph.all_states()) {
      if (!is_held_.empty() && is_held_[state] != 0) continue;
      for (const Index next : graph.successors(state)) {
        if (std::exchange(last_reader[next / tile], state / tile) != state / tile)
          add(next / tile, state / tile);
      }
    }
  });
}

void Stepper::wake_all() {
  std::ranges::fill(is_awake_, ~Bits{0});
  is_awake_.back() = (Bits{1} << (tiles_ % 64)) - 1;
}

void Stepper::wake_readers() {
  // Finding the readers costs about as much as this many sweeps.
  constexpr std::int64_t few_steps = 4;
  if (changed_.empty()) return;
  if (std::ssize(changed_) > tiles_ - tiles_ / 4 || (!readers_ && horizon_.steps < few_steps)) {
    wake_all();
  } else {
    if (!readers_) find_readers();
    for (const Index number : changed_) {
      for (const Index reader : (*readers_)[number])
        is_awake_[reader / 64] |= Bits{1} << (reader % 64);
    }
  }
  changed_.clear();
}

void Stepper::receive_ghosts() {
  const Block& graph = equations_.graph;
  graph.layout->share(equations_.values);
  for (Index slot = graph.states(); Bounds & ghost : ghosts_) {
    const Bounds value = equations_.values[slot];
    if (std::exchange(ghost, value) != value &&
        (changed_.empty() || changed_.back() != slot / tile))
      changed_.push_back(slot / tile);
    ++slot;
  }
}

// What backup() gives, with no policy and no open value to look out for. Returns whether any value
// changes. Each state decides that by itself, so that no answer depends on the tiles.
template <Stepper::Choice choice, bool has_rewards>
bool Stepper::back_up(Indices states, Bounds* results) const {
  const Block graph = equations_.graph;  // a private copy stays in registers across the stores
  const double* rewards =
      equations_.rewards.empty() ? &equations_.uniform_reward : equations_.rewards.data();
  const Index reward_stride = equations_.rewards.empty() ? 0 : 1;
  const Bounds* values = equations_.values.data();
  const std::span<const std::uint8_t> is_held = is_held_;
  const double rounding = rounding_, negligible = horizon_.negligible;
  bool has_changed = false;
  for (const Index state : states) {
    const Pair before = pair_of(values[state]);
    Pair best = before;
    if (is_held.empty() || is_held[state] == 0) {
      const auto bounds = [&](Index row) __attribute__((always_inline)) {
        return row_bounds<false>(graph, values, row,
                                 has_rewards ? rewards[std::ptrdiff_t{row} * reward_stride] : 0,
                                 rounding);
      };
      Index row = choice == Choice::none ? state : graph.first_row[state];
      best = bounds(row);
      if constexpr (choice != Choice::none) {
        for (const Index last = graph.first_row[state + 1]; ++row < last;)
          best =
              choice == Choice::greatest ? greater(best, bounds(row)) : lesser(best, bounds(row));
      }
      const Pair move = greater(best - before, before - best);  // a NaN is infinity less itself
      if (move[0] > negligible || move[1] > negligible || (best[0] == 1) != (before[0] == 1) ||
          (best[1] == 0) != (before[1] == 0)) {
        has_changed = true;
      } else {
        best = before;
      }
    }
    *results++ = bounds_of(best);
  }
  return has_changed;
}

template <bool has_rewards>
Stepper::Kernel Stepper::choose_kernel() const {
  if (equations_.graph.rows() == equations_.graph.states())
    return &Stepper::back_up<Choice::none, has_rewards>;
  return equations_.objective.maximize ? &Stepper::back_up<Choice::greatest, has_rewards>
                                       : &Stepper::back_up<Choice::least, has_rewards>;
}

// Returns whether a later step may still have work.
bool Stepper::sweep() {
  const std::int64_t depth = horizon_.steps - taken_ - 1;  // of the paths that read these values
  const Bits residue = residue_of(depth);
  bool has_waiting_tile = false;
  for (Index word = 0; word < std::ssize(is_awake_); ++word) {
    for (Bits left = std::exchange(is_awake_[word], 0); left != 0; left &= left - 1) {
      const Index number = 64 * word + std::countr_zero(left);
      if (!distances_.empty()) {
        const Distances& of_tile = distances_[number];
        if (of_tile.residues == 0 || of_tile.least > depth) continue;  // now and ever after
        if ((of_tile.residues & residue) == 0) {
          is_awake_[word] |= Bits{1} << (number % 64);
          has_waiting_tile = true;
          continue;
        }
      }
      const Indices states = states_of(number);
      Bounds* results = &results_[changed_.size() * tile];
      if ((this->*kernel_)(states, results)) changed_.push_back(number);
      work_ += states.size();
    }
  }
  for (const Bounds* results = results_.data(); const Index number : changed_) {
    const Indices states = states_of(number);
    std::copy_n(results, states.size(), equations_.values.begin() + states.first);
    results += tile;
  }
  return has_waiting_tile || !changed_.empty();
}

void Stepper::advance_to(std::int64_t steps, SolverContext& context) {
  constexpr int steps_a_check = 16;  // for a fixed point, which takes a reduction
  Group& group = equations_.graph.group();
  while (taken_ < steps && !is_settled_) {
    receive_ghosts();
    wake_readers();
    const bool has_more = sweep();
    ++context.sweeps;
    is_settled_ = ++taken_ % steps_a_check == 0 && !group.any(has_more);
    group.allow_stop(most_transitions_);
  }
  taken_ = steps;
}

}  // namespace dist::markov
