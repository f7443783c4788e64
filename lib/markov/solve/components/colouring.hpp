#pragma once

#include "markov/solve/equations.hpp"

namespace dist::markov {

// Parts open states where no depth-first search is to be had: each takes the least colour among the
// seeds that reach it (Orzan, 2004). So the states of a strongly connected component have one
// colour, and no transition leads to a greater one.
class Colouring {
 public:
  // The number of the seed's batch, some random bits, and the seed's rank.
  using Colour = std::uint64_t;
  static constexpr Colour none = ~Colour{0};
  struct Class {
    Colour colour;
    std::int64_t states;  // estimated
  };

  explicit Colouring(const Equations& equations);

  Colour of(Index state) const { return colours_[state]; }
  static int rank_of(Colour colour) { return static_cast<int>(colour % most_ranks); }
  // Whether the state is a seed of the last batch that has kept its colour.
  bool is_root(Index state) const { return colours_[state] == own_colour(state); }

  // Collective. Colours all that a batch of seeds without a colour reaches, and returns this rank's
  // part of that.
  std::vector<Index> spread(std::span<const Index> seeds);
  // Collective. The classes of these states that a sample meets, by ascending colour.
  std::vector<Class> classes_among(std::span<const Index> states) const;

 private:
  static constexpr Colour most_ranks = 1 << 20;

  Colour own_colour(Index state) const;

  const Block& graph_;
  Buffer<Colour> colours_;  // for each slot; of a ghost, the least that was sent to its owner
  Colour batch_ = 0;
};

}  // namespace dist::markov
