#pragma once

#include <numeric>

#include "markov/model/block.hpp"
#include "parallel/layout/group.hpp"

namespace dist::linear {

// A rank's rows of a nonsingular M-matrix A, such as I - discount * P. Row i of A x is
//
//   leak[i] * x[i] + the sum over its entries of weight * (x[i] - x[column]).
//
// This form holds the row's sum, `leak`, exactly, however small it is beside the diagonal. For a
// Markov chain it is the probability of being discounted away or of stopping. Weights are positive.
// The ranks' rows follow each other, and columns are numbered over all ranks.
struct System {
  Scratch<Index> first_entry{0};  // for each row, and one past the last
  Scratch<Index> column;
  Scratch<double> weight;
  Scratch<double> leak;

  Index rows() const { return static_cast<Index>(leak.size()); }
  Index entries() const { return static_cast<Index>(column.size()); }
  Indices entries_of(Index row) const { return {first_entry[row], first_entry[row + 1]}; }

  double weight_of(Index row) const {
    return std::reduce(weight.begin() + first_entry[row], weight.begin() + first_entry[row + 1]);
  }
  // Row `row` of A x, whose own entry of x is `own`.
  double product(Index row, double own, const double* x) const {
    double sum = leak[row] * own;
    for (const Index k : entries_of(row)) sum += weight[k] * (own - x[column[k]]);
    return sum;
  }

  void reserve(std::size_t row_count, std::size_t entry_count);
  // An entry in the row's own column has no effect, and may be left out.
  void add(Index to, double amount) {
    column.push_back(to);
    weight.push_back(amount);
  }
  void end_row(double row_leak) {
    leak.push_back(row_leak);
    first_entry.push_back(entries());
  }
};

// I - discount * P + leak * I, for the policy that takes each row with its share. Rows whose share
// is at most `negligible` are left out.
System system_of(const markov::Block& block, std::span<const double> shares, double discount,
                 double leak, double negligible);

// Collective. The same rows of the transposed matrix. Their leaks may be negative.
System transposed(Comm& comm, const System& system);

// Collective. All rows at rank 0, and none at the others.
System gathered_at_root(Comm& comm, const System& system);
// Collective. Whether rank 0 can number them, and has the memory to work on them.
bool fits_first_rank(Group& group, const System& system);

// Collective. The system in which this rank's row order[i], and its column, have become row i.
System reordered(Group& group, const System& system, std::span<const Index> order);

}  // namespace dist::linear
