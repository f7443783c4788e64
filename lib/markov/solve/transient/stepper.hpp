#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// What some steps have to give.
struct Horizon {
  std::int64_t steps = 0;
  // If set, only these states' values are wanted, and only after a count of steps that differs from
  // `steps` by a multiple of `stride`. Any other value may be wrong.
  std::optional<std::span<const Index>> states;
  std::int64_t stride = 0;
  // A value keeps still if it would move by no more than this, unless it becomes or ceases to be 0
  // or 1. So each step may leave it that far outside its bounds.
  double negligible = 0;
};

// Backs up the states that are not held, step after step and in place. It goes by tiles of
// consecutive states, and skips those that read no changed value or cannot matter to a wanted one.
class Stepper {
 public:
  // Collective. The values are those after `taken` steps, which it keeps current.
  Stepper(const Equations& equations, std::span<const std::uint8_t> is_held, const Horizon& horizon,
          double rounding, std::int64_t& taken);

  // Collective.
  void advance_to(std::int64_t steps, SolverContext& context);
  // Whether it has found that no further step changes a wanted value.
  bool is_settled() const { return is_settled_; }
  // The states that this rank has swept.
  std::int64_t work() const { return work_; }

 private:
  static constexpr Index tile = 64;
  using Bits = std::uint64_t;
  enum class Choice { none, least, greatest };
  using Kernel = bool (Stepper::*)(Indices, Bounds*) const;

  // Of a tile's states in the cone.
  struct Distances {
    Index least = max_index;
    Bits residues = 0;
  };

  Bits residue_of(std::int64_t distance) const { return Bits{1} << (distance % period_ % 64); }
  Indices states_of(Index number) const;
  void find_distances(std::span<const Index> wanted);
  void find_readers();
  void wake_all();
  void wake_readers();
  void receive_ghosts();
  bool sweep();
  template <bool has_rewards>
  Kernel choose_kernel() const;
  template <Choice choice, bool has_rewards>
  bool back_up(Indices states, Bounds* results) const;

  const Equations& equations_;
  std::span<const std::uint8_t> is_held_;
  Horizon horizon_;
  double rounding_;
  std::int64_t& taken_;
  Kernel kernel_;
  Index tiles_;
  std::int64_t most_transitions_;  // of a rank

  std::vector<Distances> distances_;  // empty if all states are wanted
  std::int64_t period_ = 1;
  std::optional<Lists<Index>> readers_;  // of each tile of slots, once they are needed
  std::vector<Bits> is_awake_;           // a bit for each tile that has not seen its latest inputs
  std::vector<Index> changed_;           // tiles of slots, whose readers are still to be woken
  Buffer<Bounds> results_;               // of the changed tiles, end to end
  Buffer<Bounds> ghosts_;                // as they were
  std::int64_t work_ = 0;
  bool is_settled_ = false;
};

}  // namespace dist::markov
