#pragma once

#include <vector>

#include "base/index.hpp"

namespace dist::linear {

// Adds the rows of a child's Schur complement to those of its parent's front.
class RowScatter {
 public:
  // The parent's column for each of the child's.
  std::vector<Index> places;

  // Completes them with the column of the leaks.
  void end_with(Index leak_column) {
    places.push_back(leak_column);
    // A separator's rows are mostly consecutive in the parent too, and such runs are vectorised.
    constexpr std::size_t long_run = 6;
    runs_.clear();
    for (Index j = 0; j < std::ssize(places); ++j) {
      if (j == 0 || places[j] != places[j - 1] + 1) runs_.push_back({j, j});
      ++runs_.back().last;
    }
    by_runs_ = places.size() >= long_run * runs_.size();
  }

  template <class Real>
  void add(const Real* __restrict source, Real* __restrict row) const {
    const Index* place = places.data();
    if (!by_runs_) {
      for (std::size_t j = 0, count = places.size(); j < count; ++j) row[place[j]] += source[j];
      return;
    }
    for (const Indices run : runs_) {
      Real* __restrict shifted = row + place[run.first];
      for (Index j = 0; j < run.size(); ++j) shifted[j] += source[run.first + j];
    }
  }

 private:
  std::vector<Indices> runs_;
  bool by_runs_ = false;
};

}  // namespace dist::linear
