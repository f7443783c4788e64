#pragma once

#include <mpi.h>

#include <optional>

#include "parallel/collective/ops.hpp"

namespace dist::preload {

// When the library gets the same bits as we do.
enum class Agreement {
  always,
  between_numbers,  // a minimum or maximum; a NaN or a -0 makes it depend on the order
  on_two_ranks,     // a sum or product of floating-point numbers, unless it is a NaN
  not_surely,       // Open MPI 4 compares MPI_UNSIGNED_LONG as signed, and saturates narrow sums
};

struct ServedReduction {
  Reduction reduction;
  std::size_t type_size;
  Agreement agreement;
};

// Nothing for a derived type, a user's operator, or a pair that the standard does not allow.
std::optional<ServedReduction> find_reduction(MPI_Datatype type, MPI_Op op);

// The bytes of `count` items; 0 if the arguments are for the library to refuse.
std::size_t bytes_in(int count, MPI_Datatype type);
// Whether the items lie side by side, with no gaps, from the buffer's address on.
bool is_contiguous(MPI_Datatype type);

}  // namespace dist::preload
