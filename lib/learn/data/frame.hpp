#pragma once

// Tables in memory, through the encoder of those in files.

#include <dist/frame.hpp>
#include <functional>

#include "learn/data/dataset.hpp"

namespace dist::formats {

// Collective. This rank's `share` of the rows, with their form and targets of 0. Rows of weight 0
// are left blank; `row_weights` is empty if all are 1. `pause` is called now and then, and may
// throw.
TrainingData read_training_frame(Comm& comm, const Frame& frame, Range share,
                                 std::span<const double> row_weights,
                                 const std::function<void()>& pause);

// The rows of a frame that has the form's columns, in their order.
learn::Examples read_frame(const Frame& frame, const TableColumns& form,
                           std::vector<std::string>& warnings);

}  // namespace dist::formats
