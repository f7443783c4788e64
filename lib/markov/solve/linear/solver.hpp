#pragma once

#include "markov/solve/linear/direct.hpp"
#include "markov/solve/linear/gmres.hpp"
#include "markov/solve/linear/multigrid.hpp"

namespace dist::linear {

// Solves A x = b for a System, at a cost that grows neither with the time that its chain takes to
// mix nor with a poor numbering of its rows.
//
// A chain mixes slowly where its graph has small separators, or where its sets of states are weakly
// linked. The first kind is factored. The second gets GMRES with aggregation multigrid, which alone
// would not do: it stalls on a grid whose drift runs into a wall or a switching curve.
//
// All methods are collective, and may throw AgreedStop.
class Solver {
 public:
  using Target = linear::Target;
  using Outcome = linear::Outcome;

  explicit Solver(Group& group, const Thresholds& thresholds = {}, Pattern pattern = {});

  // May be called again with a similar system of the same size, which costs less than the first.
  void set_system(System system);
  bool is_direct() const { return !multigrid_; }

  // `b` and `x` hold this rank's rows.
  Outcome solve(std::span<const double> b, std::span<double> x, const Target& target);

 private:
  Group& group_;
  Thresholds thresholds_;
  std::int64_t rows_a_rank_ = 0;
  double factor_work_;  // a row; 0 once factoring was found to take more
  Coarsening coarsening_ = Coarsening::for_grids;
  bool has_other_coarsening_ = true;
  bool has_last_resort_ = true;

  Direct direct_;
  System system_;  // kept while another coarsening or the last resort may need it
  std::unique_ptr<Preconditioner> multigrid_;
  Gmres krylov_;
};

}  // namespace dist::linear
