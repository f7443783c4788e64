#pragma once

#include <cstdint>

#include "markov/model/block.hpp"
#include "markov/solve/methods/quad_matrix.hpp"

namespace dist::markov {

// A policy's matrix A = I - discount * P with the block's states in a given order, split as
// diagonal - L - U - R into lower, upper and remote parts, and its incomplete factors
// (D - L) D^-1 (D - U). Only the pivots D differ from A, so the product with the preconditioned
// matrix costs one pass over A (Eisenstat, 1981).
//
// Vectors are in that order, of length(), and 0 beyond the block's states.
class PolicyFactors {
 public:
  using Vector = Scratch<float>;

  PolicyFactors(const Block& block, std::span<const Index> order, double discount);

  std::int64_t length() const { return whole_quads(block_.states()) + 4; }
  std::span<const Index> position() const { return position_; }  // of each state

  // `relaxation` is the share of the dropped fill that goes to the pivots: 0 gives symmetric
  // Gauss-Seidel; near 1, row sums are kept (Gustafsson's modified factors), which carries smooth
  // errors across the model. Remote entries count as dropped too, as far as they return. Otherwise
  // a smooth error would leave a residual at the seams between the blocks that is far larger than
  // its own. Collective.
  void factor(std::span<const Index> policy, double relaxation);

  // x = (D - L)^-1 b
  void solve_lower(const Vector& b, Vector& x) const;
  // b = (D - L) x
  void multiply_lower(const Vector& x, Vector& b) const;
  // t = (D - U)^-1 D v. It also begins the product that finish_product() ends.
  void solve_upper(const Vector& v, Vector& t);
  // out = (D - L)^-1 A t. `remote` has other blocks' t by slot, and a last entry of 0.
  void finish_product(const Vector& t, const Vector& remote, Vector& out);

 private:
  void replace_rows(std::span<const Index> states);
  void find_returning_shares();

  const Block& block_;
  double discount_;
  Scratch<Index> position_;
  Scratch<Index> policy_;
  QuadMatrix<> lower_, upper_, remote_;
  // For each quad, a bit for each row that reads another row of the same quad.
  Scratch<std::uint8_t> lower_chained_, upper_chained_;
  Vector diagonal_, upper_sum_, remote_sum_, returning_sum_, inverse_pivot_, base_, work_;
};

}  // namespace dist::markov
