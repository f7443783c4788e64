#pragma once

#include <cstdint>

namespace dist::linear {

// The sizes at which the solver changes its method. Tests lower them.
struct Thresholds {
  // A system with at most this many rows is eliminated as it is, however much it fills in.
  std::int64_t dense_rows = 64;
  // A larger one is eliminated row by row if that takes at most this many operations an entry.
  // Beyond that, the dense kernels of nested dissection are faster.
  double elimination_work = 12;
  // Nested dissection may take this many multiplications a row, which is about what multigrid takes
  // for a few digits.
  double dissection_work = 100'000;
  // It may take this many once multigrid has failed.
  double last_resort_work = 2'000'000;
  // Float32 reaches down to 1e-38, and a leak is multiplied by many small probabilities.
  double least_float32_leak = 1e-20;
  // Up to this many rows are factored by one rank, because messages would cost more than they save.
  std::int64_t least_shared_rows = 2'000;
  // A level that coarsens slowly is factored if it has at most this many rows and entries.
  std::int64_t most_factored_level = 100'000'000;
  // Of one rank's factors.
  std::int64_t most_factor_entries = 1'000'000'000;
  // For a stationary distribution, one rank factors a chain of more rows and entries than this only
  // as a last resort.
  double most_gathered_chain = 5e6;
  // A coarse level with at most this many rows and entries is factored, because its messages would
  // cost more than its work.
  std::int64_t coarsest_size = 5'000;
};

}  // namespace dist::linear
