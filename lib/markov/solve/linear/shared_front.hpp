#pragma once

#include "base/buffer.hpp"
#include "base/index.hpp"
#include "markov/solve/linear/front.hpp"
#include "parallel/layout/group.hpp"

namespace dist::linear {

// Deals the rows of a front out to some ranks in turn, a block at a time, so that each has its
// share of the work at every stage of the elimination.
struct CyclicRows {
  static constexpr Index block = 4 * FrontShape::panel;

  int ranks = 1;

  int owner(Index row) const { return row / block % ranks; }
  // How many of the rows before this one a rank has.
  Index before(Index row, int rank) const {
    return row / (block * ranks) * block +
           std::clamp(row % (block * ranks) - rank * block, 0, block);
  }
  Index row_at(Index place, int rank) const {
    return (place / block * ranks + rank) * block + place % block;
  }
};

// One front, with its rows dealt out to a team of ranks. The owner of a block of pivots eliminates
// them from its own rows and broadcasts them, and then all ranks update their later rows.
template <class Real>
class SharedFront {
 public:
  SharedFront(Group& team, FrontShape shape);

  // Makes all weights 0.
  void clear();
  // The weights of a row that this rank owns.
  Real* row(Index number) { return at(rows_.before(number, rank_)); }

  // Collective. Leaves the Schur complement in the other rows. May throw AgreedStop.
  void eliminate();

  // Collective. The two triangular solves, on a vector with an entry for each row of the front.
  //
  // The first takes the sum of the ranks' vectors. It leaves the pivots' part on every rank, and
  // the others as such a sum again. The second needs and leaves all of x on every rank.
  void forward(std::span<double> x);
  void backward(std::span<double> x);

 private:
  Real* at(Index place) { return weights_.data() + place * shape_.stride(); }
  Indices block_from(Index first) const;
  // Adds weight * x[column] for these columns to x, in this rank's rows among the given ones.
  void add_products(Indices rows, Indices columns, std::span<double> x, bool is_upper);

  Group& team_;
  int rank_;
  CyclicRows rows_;
  FrontShape shape_;
  Index own_rows_;
  Scratch<Real> weights_, panels_;
  Scratch<double> inverse_pivots_;  // of this rank's own
};

}  // namespace dist::linear
