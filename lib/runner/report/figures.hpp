#pragma once

#include "runner/report/scaling.hpp"

namespace dist::report {

// The figures that a study is run for: a model's properties, a program's metrics, and the
// cross-validated loss. Each gets a column in a table from scaling_section, and a plot against each
// numeric key that varies.
void add_figures(Section& section, const std::vector<Series>& all);

}  // namespace dist::report
