#pragma once

#include <functional>

#include "markov/solve/linear/multifrontal.hpp"
#include "markov/solve/linear/thresholds.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::linear {

// Collective. This rank's rows, with every entry that later systems may have. Weights are not read.
using Pattern = std::function<System()>;

// Factors of a whole system, held by rank 0. It tries elimination in downwind order, which suits
// chains, rings and acyclic graphs, and then nested dissection, which suits grids. What it learns
// of one system, it reuses for the next.
class Direct final : public Preconditioner {
 public:
  Direct(Group& group, const Thresholds& thresholds, Pattern pattern = {});

  // Collective. Returns false if factoring takes more than `work_a_row` multiplications a row. May
  // throw AgreedStop.
  bool factor(const System& system, double work_a_row);

  void apply(std::span<const double> b, std::span<double> z, std::span<double> image) override;
  bool is_exact() const override { return is_exact_; }

 private:
  bool on_root(const std::function<bool()>& step);
  bool eliminate(const System& whole);
  bool dissect(const System& whole, const System& pattern, double work_a_row);
  void apply_whole(std::span<const double> b, std::span<double> z, std::span<double> image);

  Group& group_;
  Thresholds thresholds_;
  Pattern pattern_;
  std::optional<Comm> solo_;  // only beside other ranks
  Group alone_;
  std::vector<std::int64_t> counts_;  // of the ranks' rows
  bool is_exact_ = false;
  bool is_dissected_ = false;

  Scratch<Index> order_;  // of the elimination; empty for the rows' own
  std::unique_ptr<Preconditioner> elimination_;
  std::unique_ptr<Multifrontal> multifrontal_;
  Scratch<double> whole_, ordered_;
};

}  // namespace dist::linear
