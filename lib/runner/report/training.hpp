#pragma once

#include "runner/report/scaling.hpp"

namespace dist::report {

// The ROC curves of the runs that have test rows, and the largest weights of one model: that with
// the least cv_loss, or else the first.
void add_model_plots(Section& section, const std::vector<Series>& all);

}  // namespace dist::report
