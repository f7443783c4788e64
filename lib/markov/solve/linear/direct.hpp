#pragma once

#include <functional>

#include "markov/solve/linear/condensation.hpp"
#include "markov/solve/linear/multifrontal.hpp"

namespace dist::linear {

// Collective. This rank's rows, with every entry that later systems may have. Weights are not read.
using Pattern = std::function<System()>;

// Factors of a system, shared among the ranks. It tries elimination in downwind order, which suits
// chains, rings and acyclic graphs, and then nested dissection, which suits grids. What it learns
// of one system, it reuses for the next.
class Direct final : public Preconditioner {
 public:
  Direct(Group& group, const Thresholds& thresholds, Pattern pattern = {});

  // Collective. Returns false if factoring takes more than `work_a_row` multiplications a row, over
  // all ranks, or too much memory. May throw AgreedStop.
  bool factor(const System& system, double work_a_row);

  void apply(std::span<const double> b, std::span<double> z, std::span<double> image) override;
  bool is_exact() const override { return is_exact_; }

 private:
  bool dissect(const System& system, const System& pattern, double work_a_row);

  Group& group_;
  Thresholds thresholds_;
  Pattern pattern_;
  bool is_exact_ = false;
  std::optional<Condensation> condensation_;
  std::unique_ptr<Multifrontal> multifrontal_;  // null unless the last system was dissected
};

}  // namespace dist::linear
