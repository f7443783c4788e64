#pragma once

// The allreduce algorithms, for two ranks or more. With p ranks and n bytes, the comments give
// rounds, and the bytes that the busiest rank sends.

#include "collective/ops.hpp"

namespace dist::detail {

// The arguments of one call.
struct Folding {
  Comm& comm;
  ConstBytes in;
  Bytes out;
  const Reduction& reduction;
};

// Folds operand(rank) in rank order. `result` may be the operand of rank 0 or 1.
template <class Operand>
void fold_ranks(const Folding& call, const Operand& operand, Bytes result) {
  ConstBytes so_far = operand(0);
  for (int rank = 1; rank < call.comm.size(); ++rank) {
    call.reduction.fold(so_far, operand(rank), result);
    so_far = result;
  }
}

void allreduce_reduce_broadcast(const Folding& call);  // 2 ceil(log2 p); n ceil(log2 p)
void allreduce_at_root(const Folding& call);           // 2 (p - 1); n (p - 1)
void allreduce_hypercube(const Folding& call);         // log2 p, + 2 off a power of two; n a round
void allreduce_elimination(const Folding& call);       // ceil(log2 p) + 1 at most; n a round

void allreduce_ring(const Folding& call);          // 2 (p - 1); 2 n (p - 1) / p; must commute
void allreduce_rabenseifner(const Folding& call);  // 2 log2 p, + 2 off a power of two; 2 n, + n
void allreduce_rank_order(const Folding& call);    // as an allgather when short, a ring when long

// The best of the above for this length, rank count and operator.
void allreduce_by_messages(const Folding& call);

// Through each node's window, and by messages between nodes.
void allreduce_shared(const Folding& call);
// Folds in rank order through the window. False, with nothing done, unless one window serves all.
bool try_allreduce_in_one_window(const Folding& call);

}  // namespace dist::detail
