#pragma once

#include <dist/train.hpp>

#include "base/partition.hpp"
#include "learn/data/examples.hpp"
#include "learn/objectives/model.hpp"

namespace dist::library {

// Refuses arrays that do not fit each other.
std::int64_t count_rows(const Features& rows);

// There must be one for each row, or none.
void require_offsets_for(std::int64_t rows, std::span<const double> offset);

// With targets of 0. Rows of weight 0 are left blank; `row_weights` is empty if all are 1.
learn::Examples examples_of(const Features& rows, std::span<const double> row_weights, Range share,
                            bool keeps_dense);

// Gives the fit's weights and intercept to a model that has none. `key` is blamed for a misfit.
void take_weights(const Fit& fit, learn::Model& model, const std::string& key);

}  // namespace dist::library
