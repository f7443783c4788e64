#pragma once

// The allreduce algorithms, for two ranks or more.

#include "parallel/collective/allreduce_list.hpp"
#include "parallel/collective/ops.hpp"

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

#define DIST_DECLARATION(name, must_commute) void allreduce_##name(const Folding& call);
DIST_ALLREDUCES(DIST_DECLARATION)
#undef DIST_DECLARATION

// The best of those that send messages, for this length, rank count and operator.
void allreduce_by_messages(const Folding& call);

// Folds in rank order through the window. False, with nothing done, unless one window serves all.
bool try_allreduce_in_one_window(const Folding& call);

}  // namespace dist::detail
