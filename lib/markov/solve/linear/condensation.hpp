#pragma once

#include "markov/solve/linear/elimination.hpp"
#include "markov/solve/linear/preconditioner.hpp"
#include "markov/solve/linear/thresholds.hpp"
#include "parallel/layout/layout.hpp"

namespace dist::linear {

// Exact factors by row elimination in downwind order, which suits chains, rings and acyclic graphs.
//
// Each rank eliminates the rows that no other rank reads (static condensation). What is left is a
// System again, of a few rows a rank if the blocks follow the chain, and rank 0 eliminates that.
class Condensation final : public Preconditioner {
 public:
  Condensation(Group& group, const Thresholds& thresholds)
      : group_(group), thresholds_(thresholds) {}

  // Collective. Returns false if it takes more than about `work_per_entry` operations for each
  // entry and row. May throw AgreedStop.
  bool factor(const System& system, double work_per_entry);

  void apply(std::span<const double> b, std::span<double> z, std::span<double> image) override;
  bool is_exact() const override { return true; }

 private:
  bool condense_block(const System& system, double work_per_entry);
  bool eliminate(const System& system, Index pivots, double work_per_entry, bool has_ghosts = true);
  bool factor_rest(double work);
  void solve_rest();

  Group& group_;
  Thresholds thresholds_;
  std::optional<Layout> layout_;  // ghosts last
  Scratch<Index> order_;          // of the rows, with the kept ones last
  bool is_downwind_ = false;      // the order, for some earlier system
  Index pivots_ = 0;
  RowElimination block_;
  Scratch<double> x_;  // in that order, and then the ghosts

  std::vector<std::int64_t> kept_;      // how many rows, on each rank
  std::unique_ptr<Condensation> rest_;  // on rank 0, beside others
  Scratch<double> by_slot_, rest_b_, rest_z_;
};

}  // namespace dist::linear
