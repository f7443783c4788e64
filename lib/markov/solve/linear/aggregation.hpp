#pragma once

#include "markov/solve/linear/system.hpp"
#include "parallel/layout/layout.hpp"

namespace dist::linear {

// Groups of about four strongly coupled rows of one rank. Each is one row of the next coarser
// level.
struct Aggregates {
  Index count = 0;
  Scratch<Index> of_row;  // `count` for a row that leaks so much that smoothing alone solves it
};

// The system's columns are slots. With `prefers_mutual`, a row whose links mostly go both ways is
// joined by those alone, and not by a one-way shortcut to rows that are unlike it. Serial.
Aggregates aggregate(const System& system, Slots slots, bool prefers_mutual);

// Collective. The system for one correction an aggregate: its rows' sum (the Galerkin product with
// piecewise constant transfers). It is an M-matrix again.
System coarsen(const System& system, const Aggregates& aggregates, Layout& layout);

}  // namespace dist::linear
